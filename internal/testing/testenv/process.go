package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"testing"
	"time"
)

// A Process is a program that a test has started, with all that it has printed.
type Process struct {
	*exec.Cmd
	t      testing.TB
	exited chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

// Start runs cmd until the test ends.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, t: t, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p, p, time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		cmd.Wait()
	}()
	t.Cleanup(func() {
		cmd.Process.Kill()
		<-p.exited
	})
	return p
}

func (p *Process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(b)
}

// Output returns its stdout and stderr so far.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

const patience = time.Minute

// Await waits for output that matches pattern, and returns the match's last group.
func (p *Process) Await(pattern string) string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		last := time.Now().After(deadline)
		select {
		case <-p.exited:
			last = true
		default:
		}
		if match := re.FindStringSubmatch(p.Output()); match != nil {
			return match[len(match)-1]
		}
		if last {
			p.t.Fatalf("%s did not print %q, but:\n%s", p.Path, pattern, p.Output())
		}
	}
}

// Status waits for the process to end, and returns its exit status.
func (p *Process) Status() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%s has not ended:\n%s", p.Path, p.Output())
	}
	return p.ProcessState.ExitCode()
}

// NeedAllBuilds skips a test that compiles much of the module or of the standard
// library again, unless HYBRIDTLS_ALL_BUILDS is set.
func NeedAllBuilds(t testing.TB) {
	t.Helper()
	if os.Getenv("HYBRIDTLS_ALL_BUILDS") == "" {
		t.Skip("compiles a great deal again; set HYBRIDTLS_ALL_BUILDS")
	}
}

// Go runs the go command in dir, and returns what it printed.
func Go(t testing.TB, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("go %q: %v\n%s", args, err, out)
	}
	return string(out)
}
