// Package trace runs a test's cases on an emulated ARM machine, and records each
// instruction. That shows whether the path depends on a secret, and what the code costs.
//
// It needs qemu, so the tests run only on request, for arm64 or for 32-bit ARM:
//
//	HYBRIDTLS_ARM64=count go test -v -run Trace ./...
//	HYBRIDTLS_ARM=count go test -v -run Trace ./...
//
// With the value "estimate", llvm-mca also works out the cycles of each case that has
// a twin, unless that is very long. With -short, only the cases that have a secret run,
// without their twins, and 32-bit ARM runs only with NEON.
package trace

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"
)

// A Case is an operation to trace. It is run once beforehand, so it may build tables.
type Case struct {
	Name string
	Run  func()

	// Secret, if set, makes the secret input of Run from the bytes that fill gives.
	// Run must then execute the same instructions, whatever they are.
	Secret func(fill func([]byte))

	// Twin, if set, is what would run without our kernels.
	Twin func()
}

// emulated is set for the copy of a test that is traced.
const emulated = "HYBRIDTLS_EMULATED"

// Check traces the cases that list returns, which must be the same on every
// machine. It logs their costs.
func Check(t *testing.T, list func() []Case) {
	wanted := slices.DeleteFunc(slices.Clone(machines), func(m machine) bool { return os.Getenv(m.variable) == "" })
	if len(wanted) == 0 {
		t.Skip("set HYBRIDTLS_ARM64=count or HYBRIDTLS_ARM=count to trace ARM code")
	}
	cases := list()
	if testing.Short() {
		cases = slices.DeleteFunc(cases, func(c Case) bool { return c.Secret == nil })
		for i := range cases {
			cases[i].Twin = nil
		}
	}
	if os.Getenv(emulated) != "" {
		runtime.LockOSThread()
		for _, c := range cases {
			c.perform()
		}
		return
	}
	for _, m := range wanted {
		m.check(t, cases)
	}
}

func (m machine) check(t *testing.T, cases []Case) {
	mode := os.Getenv(m.variable)
	if mode != "count" && mode != "estimate" {
		t.Fatalf("%s is %q, want count or estimate", m.variable, mode)
	}
	binary := m.build(t)
	for _, core := range m.cores {
		if core.model == "" && testing.Short() {
			continue
		}
		paths := m.record(t, binary, core.cpu)
		next := func() (p path) {
			if len(paths) == 0 {
				t.Fatal("the trace ends early")
			}
			p, paths = paths[0], paths[1:]
			return p
		}
		for _, c := range cases {
			c.judge(t, m, core, next, mode == "estimate" && core.model != "")
		}
	}
}

// secrets returns the ways to fill a secret: zeros, ones, and two random streams.
func secrets() []func([]byte) {
	constant := func(value byte) func([]byte) {
		return func(b []byte) { copy(b, slices.Repeat([]byte{value}, len(b))) }
	}
	random := func(seed byte) func([]byte) {
		stream := rand.NewChaCha8([32]byte{seed})
		return func(b []byte) { stream.Read(b) }
	}
	return []func([]byte){random(1), random(2), constant(0), constant(0xFF)}
}

func (c Case) perform() {
	traced := func(run func()) {
		mark()
		run()
		mark()
	}
	if c.Run(); c.Secret == nil {
		traced(c.Run)
	} else {
		for _, fill := range secrets() {
			c.Secret(fill)
			traced(c.Run)
		}
	}
	if c.Twin != nil {
		c.Twin()
		traced(c.Twin)
	}
}

// mark shows in the trace where a path starts and ends.
//
//go:noinline
func mark() {}

// longestEstimate is the length of a path on which llvm-mca spends about a minute.
const longestEstimate = 800_000

// judge takes the paths that perform has left.
func (c Case) judge(t *testing.T, m machine, core core, next func() path, estimate bool) {
	ours := next()
	if c.Secret != nil {
		for range secrets()[1:] {
			if where := ours.divergence(next()); where != "" {
				fail(t, "%s on %s: the path depends on the secret, after %s", c.Name, core, where)
			}
		}
	}
	line := fmt.Sprintf("%s on %s: %d instructions", c.Name, core, ours.instructions())
	if c.Twin != nil {
		twin := next()
		line += fmt.Sprintf(" (twin %d)", twin.instructions())
		if estimate && twin.instructions() <= longestEstimate {
			cycles, twinCycles := m.cycles(t, ours, core.model), m.cycles(t, twin, core.model)
			if line += fmt.Sprintf(", %d cycles (twin %d)", cycles, twinCycles); cycles >= twinCycles {
				fail(t, "%s on %s is no faster than its twin", c.Name, core)
			}
		}
	}
	t.Log(line)
}

// fail is a variable for this package's own test, which must see a leak being caught.
var fail = (*testing.T).Errorf
