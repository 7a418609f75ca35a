package main

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/pki"
)

// after runs cmd in a shell that has run the given line.
func after(line string, cmd *exec.Cmd) *exec.Cmd {
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", line + `; exec "$@"`, "sh"}, cmd.Args...)
	return cmd
}

func TestNewFilesFollowTheUmask(t *testing.T) {
	for umask, public := range map[string]fs.FileMode{"000": 0o666, "027": 0o640, "077": 0o600} {
		ca := testCA(t.TempDir())
		Must(after("umask "+umask, ca.command("new", "--scheme", "ed25519")).Output())
		Must(after("umask "+umask, ca.revoke("client.pem")).Output())
		for name, want := range map[string]fs.FileMode{"root.pem": public, "root.crl": public, "root.key": 0o600, "root.key.record": 0o600} {
			WantEqual(t, name+" under "+umask, Must(os.Stat(ca.file(name))).Mode(), want)
		}
	}
}

func TestReplacedFilesKeepTheirOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	ca := newTestCA(t)
	Must(ca.revoke("--serial", "1").Output())
	names := []string{"root.crl", "server.pem", "server.key"}
	for _, name := range names {
		Succeed(os.Chown(ca.file(name), 1001, 1002))
		Succeed(os.Chmod(ca.file(name), 0o640))
	}
	Must(ca.revoke("--serial", "2").Output())
	Must(ca.command("new", "--scheme", "ed25519", "--force").Output())
	for _, name := range names {
		info := Must(os.Stat(ca.file(name)))
		owner := info.Sys().(*syscall.Stat_t)
		WantEqual(t, name, [3]uint32{owner.Uid, owner.Gid, uint32(info.Mode())}, [3]uint32{1001, 1002, 0o640})
	}
}

// A signal arrives as each file is stored or named. The folder must then hold one whole hierarchy, and no other key.
func TestInterruptedNew(t *testing.T) {
	strace, ca := needStrace(t), newTestCA(t)
	for call, signal := range map[string]string{"fsync": "INT", "linkat": "TERM", "/^renameat2?$": "HUP"} {
		for _, step := range []int{1, 4} {
			cmd := ca.command("new", "--scheme", "ed25519", "--force")
			inject(strace, cmd, call, "signal="+signal, step)
			if cmd.Run() == nil {
				t.Errorf("SIG%s at %s number %d has not ended the command", signal, call, step)
			}
			for _, entry := range Must(os.ReadDir(string(ca))) {
				if filepath.Ext(entry.Name()) != ".key" && bytes.Contains(Must(os.ReadFile(ca.file(entry.Name()))), []byte("PRIVATE KEY")) {
					t.Errorf("SIG%s at %s number %d has left a key in %s", signal, call, step, entry.Name())
				}
			}
			for _, name := range []string{"root", "server", "client"} {
				Must(pki.LoadKeyPair(ca.file(name+".pem"), ca.file(name+".key")))
			}
			if out, err := ca.command("verify", "client.pem", "--ca", "root.pem").CombinedOutput(); err != nil {
				t.Errorf("SIG%s at %s number %d has mixed two hierarchies: %s", signal, call, step, out)
			}
		}
	}
}

func TestFullDiskSpendsNoSignature(t *testing.T) {
	ca := newStatefulCA(t)
	state := Must(os.ReadFile(ca.file("root.key.state")))
	for _, format := range signingCommands[1:] {
		cmd := after("ulimit -f 64", ca.signing(format)) // which leaves room for the state and the record
		if cmd.Run() == nil || !strings.Contains(cmd.Stderr.(*bytes.Buffer).String(), "file too large") {
			t.Errorf("%s: %s", format, cmd.Stderr)
		}
		if !bytes.Equal(Must(os.ReadFile(ca.file("root.key.state"))), state) {
			t.Fatalf("%s has spent a signature", format)
		}
	}
}
