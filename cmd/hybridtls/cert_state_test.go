package main

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
)

// A statefulCA has a root of XMSS^MT, and remembers every signature that has left it.
type statefulCA struct {
	testCA
	t      *testing.T
	spent  map[string]string // the signatures, by their index
	serial int
}

func emptyStatefulCA(t *testing.T) *statefulCA {
	return &statefulCA{testCA: testCA(t.TempDir()), t: t, spent: make(map[string]string)}
}

func newStatefulCA(t *testing.T) *statefulCA {
	ca := emptyStatefulCA(t)
	for _, args := range []string{"new --scheme xmssmt_sha2_20_4_256", "request db.example.com --scheme ed25519 --key db.key --out db.csr"} {
		if out, err := ca.command(strings.Fields(args)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	return ca
}

// signingCommands each have a place for a new number. The first prints its result.
var signingCommands = []string{
	"sign db.csr --days %d", "sign db.csr --out %d.pem", "renew server.pem --out %d.pem", "revoke --serial %d --crl root.crl", "crl --crl %d.crl",
}

func (ca *statefulCA) signing(format string) *exec.Cmd {
	ca.serial++
	cmd := ca.command(strings.Fields(fmt.Sprintf(format, ca.serial) + " --ca root.pem --ca-key root.key")...)
	cmd.Stdout, cmd.Stderr = new(bytes.Buffer), new(bytes.Buffer)
	return cmd
}

// collect finds the signatures in the commands' output and in all files, even temporary ones.
func (ca *statefulCA) collect(commands ...*exec.Cmd) {
	var text []byte
	for _, cmd := range commands {
		text = fmt.Appendln(text, cmd.Stdout)
	}
	for _, name := range Must(filepath.Glob(ca.file("*"))) {
		text = append(append(text, Must(os.ReadFile(name))...), '\n')
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		var signature string
		switch block.Type {
		case "CERTIFICATE":
			signature = string(Must(x509.ParseCertificate(block.Bytes)).Signature)
		case "X509 CRL":
			signature = string(Must(x509.ParseRevocationList(block.Bytes)).Signature)
		default:
			continue
		}
		if earlier, ok := ca.spent[signature[:3]]; ok && earlier != signature {
			ca.t.Fatalf("index %x was used twice", signature[:3])
		}
		ca.spent[signature[:3]] = signature
	}
}

// Every third command is killed, each at another moment.
func TestStatefulKeyAtOnceAndKilled(t *testing.T) {
	ca := newStatefulCA(t)
	running := make([]*exec.Cmd, 30)
	for i := range running {
		running[i] = ca.signing(signingCommands[i%len(signingCommands)])
		Succeed(running[i].Start())
		if i%3 == 0 {
			defer time.AfterFunc(time.Duration(i)*4*time.Millisecond, func() { running[i].Process.Kill() }).Stop()
		}
	}
	for i, cmd := range running {
		if err := cmd.Wait(); err != nil && i%3 != 0 {
			t.Errorf("%s: %v: %s", cmd.Args, err, cmd.Stderr)
		}
	}
	ca.collect(running...)
	if want := 3 + 16 + 1; len(ca.spent) < want { // from new, from the commands with a result each, and the last revocation
		t.Errorf("found %d signatures, want at least %d", len(ca.spent), want)
	}
}

var everyCommand = flag.Bool("every-command", false, "kill each command that signs at each step, and not only the first")

// strace kills each command, or fails its call, at each system call that locks or stores anything.
func TestStatefulKeyKilledAtEachStep(t *testing.T) {
	strace := needStrace(t)
	commands := signingCommands[:1]
	if *everyCommand {
		commands = signingCommands
	}
	for _, format := range commands {
		t.Run(strings.Fields(format)[0], func(t *testing.T) {
			t.Parallel()
			ca := newStatefulCA(t)
			interrupt := func(call, fault string) (interrupted int) {
				for ; ; interrupted++ {
					cmd := ca.signing(format)
					inject(strace, cmd, call, fault, interrupted+1)
					before := len(ca.spent)
					err := cmd.Run()
					ca.collect(cmd)
					if err == nil {
						return interrupted
					}
					if stateUnsynced := call == "pwrite64" || call == "fsync" && interrupted < 2; stateUnsynced && len(ca.spent) > before {
						t.Fatalf("with %s at %s, a signature left before the state was stored", fault, call)
					}
					if interrupted > 10 {
						t.Fatalf("the key no longer signs: %s", cmd.Stderr)
					}
				}
			}
			for _, step := range []struct {
				call, fault string
				least       int
			}{
				{"flock", "signal=KILL", 2}, {"pwrite64", "signal=KILL", 2}, {"fsync", "signal=KILL", 2},
				{"/^(linkat|renameat2?)$", "signal=KILL", 0}, {"pwrite64", "error=ENOSPC", 2}, {"fsync", "error=EIO", 2},
			} {
				if got := interrupt(step.call, step.fault); got < step.least {
					t.Errorf("%s with %s stopped the command %d times, want at least %d", step.call, step.fault, got, step.least)
				}
			}
		})
	}
}

// A new key has signed before its files exist. If it can sign at all after a kill, its state must count those signatures.
func TestStatefulKeyKilledWhileNew(t *testing.T) {
	strace := needStrace(t)
	for step := 1; ; step++ {
		ca := emptyStatefulCA(t)
		cmd := ca.command("new", "--scheme", "xmssmt_sha2_20_4_256")
		inject(strace, cmd, "linkat", "signal=KILL", step)
		finished := cmd.Run() == nil
		next := ca.signing(signingCommands[4])
		err := next.Run()
		ca.collect()
		if hasState := step > 4; (err == nil) != hasState { // after root.pem, the record and root.key
			t.Fatalf("killed at file %d, the key gives %v: %s", step, err, next.Stderr)
		}
		if finished {
			return
		}
	}
}

func needStrace(t *testing.T) string {
	strace, err := exec.LookPath("strace")
	if err != nil || testing.Short() {
		t.Skip("needs strace, and runs many commands")
	}
	if out, err := exec.Command(strace, "-o", os.DevNull, "true").CombinedOutput(); err != nil {
		t.Skipf("strace cannot trace here: %s", out)
	}
	return strace
}

// inject makes cmd meet a fault when it makes a system call for the nth time.
func inject(strace string, cmd *exec.Cmd, call, fault string, n int) {
	options := []string{strace, "-o", os.DevNull, "-e", "trace=" + call, "-e", fmt.Sprintf("inject=%s:%s:when=%d", call, fault, n)}
	cmd.Path, cmd.Args = strace, append(options, cmd.Args...)
}

// A reporting scheme pretends to make a key in that many steps.
type reporting struct {
	sig.Scheme
	steps int
}

func (r reporting) WithProgress(report func(done, total int)) sig.Scheme {
	for i := range r.steps {
		report(i+1, r.steps)
	}
	return r
}

func TestOnlyALongKeyLogsItsProgress(t *testing.T) {
	for steps, lines := range map[int]int{1 << 11: 0, 1 << 16: 11} {
		var log strings.Builder
		showingProgress(&log, reporting{sig.Ed25519(), steps})
		if got := strings.Count(log.String(), "making a key of ed25519: "); got != lines || lines > 0 && !strings.HasSuffix(log.String(), "100%\n") {
			t.Errorf("%d steps wrote %q", steps, log.String())
		}
	}
}
