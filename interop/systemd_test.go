package interop

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/tlsext"
)

func TestSystemdAcceptsTheManualsUnit(t *testing.T) {
	analyze := findPeer(t, "HYBRIDTLS_SYSTEMD_ANALYZE", "systemd-analyze")
	page := string(Must(os.ReadFile("../docs/tunnel.md")))
	unit := strings.Replace(regexp.MustCompile("(?s)```ini\n(.*?)```").FindStringSubmatch(page)[1], "/usr/local/bin/hybridtls", hybridtls(t).Path, 1)
	if version := Must(strconv.Atoi(strings.Fields(output(t, exec.Command(analyze, "--version")))[1])); version < 253 {
		older := regexp.MustCompile("`(Type=notify)`[^`]*`(ExecReload=.*?)`").FindStringSubmatch(page)
		unit = strings.Replace(unit, "Type=notify-reload", older[1]+"\n"+older[2], 1)
	}
	dir := t.TempDir()
	os.WriteFile(filepath.Join(dir, "hybridtls@.service"), []byte(unit), 0o644)
	for line := range strings.Lines(output(t, exec.Command(analyze, "verify", filepath.Join(dir, "hybridtls@db.service")))) {
		if strings.Contains(line, "hybridtls") { // and not some other unit of this host
			t.Error(line)
		}
	}
}

func TestSystemdPassesASocket(t *testing.T) {
	p, addr, backend := newPKI(t, mldsa.MLDSA44()), freeAddr(), Must(net.Listen("tcp", "127.0.0.1:0"))
	defer backend.Close()
	go func() {
		if conn, err := backend.Accept(); err == nil {
			io.WriteString(conn, "activated")
			conn.Close()
		}
	}()
	serve := hybridtls(t, "serve", "--cert", p.file("server.pem"), "--key", p.file("server.key"), "--forward", backend.Addr().String())
	activate := exec.Command(findPeer(t, "HYBRIDTLS_SYSTEMD_ACTIVATE", "systemd-socket-activate"), append([]string{"--listen", addr}, serve.Args...)...)
	testenv.Start(t, activate).Await(`(Listening on)`)
	client, _ := p.configs()
	conn := Must(tlsext.Dial("tcp", addr, client))
	defer conn.Close()
	WantEqual(t, "the answer", string(Must(io.ReadAll(conn))), "activated")
}
