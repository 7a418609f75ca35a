package bench

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/cpuid/v2"

	"github.com/hybridtls/hybridtls/bench/internal/netstack"
	"github.com/hybridtls/hybridtls/internal/buildinfo"
	"github.com/hybridtls/hybridtls/quicext"
)

func describeEnvironment(p *Plan) Environment {
	e := Environment{
		Time:      time.Now().UTC().Truncate(time.Second),
		Command:   slices.Clone(os.Args),
		Seed:      p.Seed,
		CPU:       cmp.Or(strings.TrimSpace(cpuid.CPU.BrandName), "unknown "+runtime.GOARCH),
		Cores:     runtime.GOMAXPROCS(0),
		Platform:  runtime.GOOS + "/" + runtime.GOARCH,
		GoVersion: runtime.Version(),
		Hooked:    quicext.Hooked(),
		TCPStack:  "gVisor netstack" + version("gvisor.dev/gvisor") + ": " + netstack.Describe(),
		QUICStack: "quic-go" + version("github.com/quic-go/quic-go") +
			": Reno, initial window 32 packets, paced, initial RTT 100ms, datagrams of up to 1280 bytes, no address token",
	}
	if len(e.Command) > 0 {
		e.Command[0] = filepath.Base(e.Command[0])
	}
	if p.Remote != nil {
		e.Remote, e.TCPStack = p.Remote.Addr, "the kernel's"
	}
	return e
}

// version returns a space and the version of a module, if the build recorded it.
func version(module string) string {
	return strings.TrimRight(" "+buildinfo.Version(buildinfo.Own(), module), " ")
}
