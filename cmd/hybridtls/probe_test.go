package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/quicext"
)

func TestProbeCommand(t *testing.T) {
	_, hybrid := listen(t, "serve")
	_, classical := listen(t, "serve", "--groups", "x25519")
	stdout, _, status := command(t, "", "probe", hybrid)
	WantEqual(t, "status", status, 0)
	WantEqual(t, "names the finding", strings.Contains(stdout, "not trusted"), true)

	stdout, stderr, status := command(t, "", "probe", classical, hybrid, "--json")
	lines := strings.Split(stdout, "\n")
	WantEqual(t, "status", status, 1)
	WantEqual(t, "verdicts", strings.Contains(lines[0], `"verdict":"classical"`) && strings.Contains(lines[1], `"verdict":"post-quantum"`), true)
	WantEqual(t, "progress", stderr, "probed 1 of 2\nprobed 2 of 2\n")
}

func TestProbeRequireAll(t *testing.T) {
	for scheme, want := range map[string]int{"falcon512": 0, "ecdsa_secp256r1_sha256": 1} {
		dir, server, _ := newPKI(t, scheme)
		_, addr := listen(t, server...)
		_, stderr, status := command(t, "", "probe", addr, "--require", "all", "--ca", filepath.Join(dir, "root.pem"))
		WantEqual(t, "status with "+scheme, status, want)
		WantEqual(t, "says why", strings.Contains(stderr, "no post-quantum chain"), want == 1)
		_, _, status = command(t, "", "probe", addr, "--require", "all")
		WantEqual(t, "status without its root", status, 1)
	}
}

func TestAuditOfAList(t *testing.T) {
	server, hybrid := listen(t, "serve")
	_, classical := listen(t, "serve", "--groups", "x25519")
	in := func(name string) string { return filepath.Join(filepath.Dir(t.TempDir()), name) }
	list := "# ours\nhttps://" + hybrid + "/path\nnonsense\n" + classical + "\n"
	first, stderr, status := command(t, list, "probe", "--hosts", "-", "--json", "--csv", in("csv"), "--html", in("html"), "--cbom", in("cbom"))
	WantEqual(t, "status", status, 1)
	WantEqual(t, "names the bad line", strings.Contains(stderr, `line 3: "nonsense"`), true)
	WantEqual(t, "results", strings.Count(first, "\n"), 2)
	for name, text := range map[string]string{"csv": ",classical,", "html": "50% of endpoints", "cbom": `"specVersion": "1.6"`} {
		WantEqual(t, name+" has "+text, bytes.Contains(Must(os.ReadFile(in(name))), []byte(text)), true)
	}

	PutFile(in("same"), first)
	stdout, _, status := command(t, "", "probe", hybrid, classical, "--baseline", in("same"), "--json")
	WantEqual(t, "status when nothing has changed", status, 0)
	WantEqual(t, "empty lists of changes", strings.Count(stdout, `"changes":[]`), 2)
	_, _, status = command(t, "", "probe", hybrid, classical, "--baseline", in("same"), "--require", "kex")
	WantEqual(t, "status with a requirement too", status, 1)
	_, _, status = command(t, "", "probe", hybrid, "--baseline", in("same"), "--csv", in("same"))
	WantEqual(t, "status when an output would replace the baseline", status, 2)

	for addr, want := range map[string]int{hybrid: 0, classical: 1} {
		stdout, _, status = command(t, "", "probe", addr, "--baseline", in("same"), "--servername", "localhost")
		WantEqual(t, "says that the endpoint is new", strings.Contains(stdout, "not in the baseline"), true)
		WantEqual(t, "status of an endpoint that is not in the baseline", status, want)
	}

	PutFile(in("swapped"), strings.NewReplacer(hybrid, classical, classical, hybrid).Replace(first))
	stdout, stderr, status = command(t, "", "probe", classical, "--baseline", in("swapped"))
	WantEqual(t, "status when a server is weaker", status, 1)
	WantEqual(t, "lists the change", strings.Contains(stdout, "verdict: was post-quantum, is classical, which is weaker"), true)
	WantEqual(t, "notes the host that is gone", strings.Contains(stderr, hybrid+" is in the baseline"), true)

	stdout, _, status = command(t, server.Output(), "summary", "-")
	WantEqual(t, "status of summary", status, 0)
	WantEqual(t, "counts the probe's handshakes", regexp.MustCompile(`key exchange +[1-9]\d* post-quantum`).MatchString(stdout), true)
}

func TestInterruptKeepsTheFinishedHosts(t *testing.T) {
	_, addr := listen(t, "serve")
	mute := Loopback(t)
	file := filepath.Join(t.TempDir(), "audit.html")
	probe := testenv.Start(t, exec.Command("hybridtls", "probe", mute.Addr().String(), addr, "--json", "--html", file, "--timeout", "1m"))
	probe.Await("probed 1 of 2")
	probe.Process.Signal(os.Interrupt)
	WantEqual(t, "status", probe.Status(), 1)
	WantEqual(t, "results", strings.Count(probe.Output(), `"verdict"`), 1)
	page := string(Must(os.ReadFile(file)))
	WantEqual(t, "the page has the host, and says what is missing", strings.Contains(page, addr) && strings.Contains(page, "incomplete: 1"), true)
}

func TestClosedPipeKeepsTheFiles(t *testing.T) {
	_, addr := listen(t, "serve")
	reader, writer, err := os.Pipe()
	Succeed(err)
	defer writer.Close()
	reader.Close()
	file := filepath.Join(t.TempDir(), "audit.csv")
	probe := exec.Command("hybridtls", "probe", addr, "--json", "--csv", file)
	probe.Stdout = writer
	probe.Run()
	WantEqual(t, "status", probe.ProcessState.ExitCode(), 1)
	saved, _ := os.ReadFile(file)
	WantEqual(t, "the file has the host", bytes.Contains(saved, []byte(addr)), true)
}

func TestProbeOverQUIC(t *testing.T) {
	_, addr := listen(t, "serve", "--quic", "--groups", "SecP256r1MLKEM768,x25519")
	stdout, _, status := command(t, "", "probe", "quic://"+addr, "--json")
	WantEqual(t, "status", status, 0)
	WantEqual(t, "groups", strings.Contains(stdout, `"groups":["SecP256r1MLKEM768","x25519"]`), true)
	WantEqual(t, "saw Falcon", strings.Contains(stdout, `"signature":"falcon512"`), quicext.Hooked())
	WantEqual(t, "left something untested", strings.Contains(stdout, `"untested"`), !quicext.Hooked())
}
