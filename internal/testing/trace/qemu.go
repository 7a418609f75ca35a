package trace

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A block is instructions that qemu runs from the first to the last.
type block struct {
	address  uint64
	function string
	code     []uint32
}

// A path is the blocks that one thread ran.
type path []*block

func (p path) instructions() (n int) {
	for _, b := range p {
		n += len(b.code)
	}
	return n
}

var (
	// Helpers count as part of their caller. They are the runtime's stand-ins for
	// instructions, most of which branch, and assembly whose name has no package.
	helpers  = regexp.MustCompile(`^(runtime\.(memequal|float64to|u?int64|_d2v|udiv|(slow)?dodiv|_(mul|div)64by32)|[^.]*$)`)
	managers = regexp.MustCompile(`^(runtime\.|sync[./]|internal/(runtime/|chacha8rand))`)
)

// own leaves out the management of memory, which depends on what ran before.
func (p path) own() (kept path) {
	function, managing := "", false
	for _, b := range p {
		if b.function != function && !helpers.MatchString(b.function) {
			managing = managers.MatchString(b.function)
		}
		function = b.function
		if !managing {
			kept = append(kept, b)
		}
	}
	return kept
}

// divergence names the last block that two paths have in common, unless they are the same.
func (p path) divergence(other path) string {
	p, other = p.own(), other.own()
	for i, b := range p {
		if i == len(other) || b.address != other[i].address {
			return fmt.Sprintf("%#x in %s", p[i-1].address, p[i-1].function)
		}
	}
	return ""
}

// build compiles the current package's tests for the machine.
func (m machine) build(t *testing.T) (binary string) {
	binary = filepath.Join(t.TempDir(), m.arch+".test")
	cmd := exec.Command("go", "test", "-c", "-vet=off", "-o", binary)
	cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH="+m.arch)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
	return binary
}

// record runs this test under qemu, and returns the paths between its marks.
func (m machine) record(t *testing.T, binary, cpu string) []path {
	cmd := exec.Command(m.qemu, "-cpu", cpu, "-d", "in_asm,exec,nochain",
		binary, "-test.run=^"+t.Name()+"$", fmt.Sprint("-test.short=", testing.Short()))
	cmd.Env = append(os.Environ(), emulated+"=1", "GOMAXPROCS=1", "GOGC=off", "GODEBUG=asyncpreemptoff=1")
	var output bytes.Buffer
	cmd.Stdout = &output
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer cmd.Process.Kill()
	paths := parse(log)
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, &output)
	}
	return paths
}

// parse reads qemu's log. That lists a block's code when it is first reached, and has a line for each visit:
//
//	IN: main.f
//	0x0007fe40:  f94003e0  ldr      x0, [sp]
//	Trace 0: 0x7f6be8000200 [0000000001009331/000000000007fe40/00000001/00000200] main.f
func parse(log io.Reader) []path {
	var f follower
	var listed *block
	blocks := make(map[uint64]*block)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		line := lines.Text()
		if function, ok := strings.CutPrefix(line, "IN: "); ok {
			listed = &block{function: function}
		} else if address, code, ok := strings.Cut(line, ":  "); ok && listed != nil {
			if len(listed.code) == 0 {
				listed.address, _ = strconv.ParseUint(address, 0, 64)
				blocks[listed.address] = listed
			}
			word, _ := strconv.ParseUint(code[:8], 16, 32)
			listed.code = append(listed.code, uint32(word))
		} else if visit, ok := strings.CutPrefix(line, "Trace "); ok {
			thread, rest, _ := strings.Cut(visit, ":")
			_, rest, _ = strings.Cut(rest, "/")
			rest, _, _ = strings.Cut(rest, "/")
			address, _ := strconv.ParseUint(rest, 16, 64)
			f.visit(thread, blocks[address])
		}
	}
	return f.paths
}

// A follower collects the paths between marks.
type follower struct {
	paths   []path
	thread  string // empty between paths
	current path
	state   state
}

// A function that grows its stack or is preempted starts again afterwards. That can
// happen at any time, so a path keeps only the last start.
type state int

const (
	running   state = iota
	away            // in the runtime, which ends with gogo
	returning       // through gogo, to a jump to the function's start
)

func (f *follower) visit(thread string, b *block) {
	marked := strings.HasSuffix(b.function, "internal/testing/trace.mark")
	switch {
	case f.thread == "" && marked:
		f.thread = thread
	case thread != f.thread:
	case marked:
		f.paths, f.current, f.thread = append(f.paths, f.current), nil, ""
	case strings.HasPrefix(b.function, "runtime.morestack"):
		f.state = away
	case f.state == running:
		f.current = append(f.current, b)
	case b.function == "gogo":
		f.state = returning
	case f.state == returning:
		for i := len(f.current) - 1; i >= 0 && f.current[i].function == b.function; i-- {
			if f.current[i].address == b.address {
				f.current, f.state = f.current[:i+1], running
				return
			}
		}
	}
}
