package trace

import (
	"bytes"
	"crypto/subtle"
	"os"
	"slices"
	"testing"
)

//go:noinline
func deep(n int) uint32 {
	var frame [100]uint32
	if n > 0 {
		frame[n%len(frame)] = deep(n - 1)
	}
	return frame[n%7]
}

var equal bool

// The controls that leak must be caught, and only those.
func TestTraceControls(t *testing.T) {
	var caught []string
	fail = func(_ *testing.T, _ string, args ...any) { caught = append(caught, args[0].(string)) }
	defer func() { fail = (*testing.T).Errorf }()
	secret, zeros, sum := make([]byte, 64), make([]byte, 64), 0
	set := func(fill func([]byte)) { fill(secret) }
	Check(t, func() []Case {
		return []Case{
			{Name: "constant", Secret: set, Run: func() { sum += subtle.ConstantTimeCompare(secret, zeros) + int(deep(2000)) }},
			{Name: "early exit", Secret: set, Run: func() { equal = bytes.Equal(secret, zeros) }},
			{Name: "loop", Secret: set, Run: func() { deep(int(secret[0] & 1)) }},
		}
	})
	slices.Sort(caught)
	if want := []string{"early exit", "loop"}; os.Getenv(emulated) == "" && !slices.Equal(slices.Compact(caught), want) {
		t.Errorf("caught %q, want %q", caught, want)
	}
}

var converted int64

// On 32-bit ARM this conversion is a function of the runtime, and the trace must see it branch.
func TestTraceConversion(t *testing.T) {
	if os.Getenv("HYBRIDTLS_ARM") == "" {
		t.Skip("set HYBRIDTLS_ARM=count to trace 32-bit ARM")
	}
	caught := false
	fail = func(*testing.T, string, ...any) { caught = true }
	defer func() { fail = (*testing.T).Errorf }()
	var secret [1]byte
	Check(t, func() []Case {
		return []Case{{Name: "conversion", Secret: func(fill func([]byte)) { fill(secret[:]) }, Run: func() { converted = int64(float64(secret[0])) }}}
	})
	if !caught && os.Getenv(emulated) == "" {
		t.Error("the conversion's branches went unseen")
	}
}

// qemu ends a block at the end of a page, so the way back to a function's start may be two blocks.
func TestRestart(t *testing.T) {
	marker, caller := &block{address: 1, function: "internal/testing/trace.mark"}, &block{address: 2, function: "caller"}
	in := func(address uint64) *block { return &block{address: address, function: "f"} }
	start, grow, body := in(10), in(11), in(12)
	away := path{{address: 3, function: "runtime.morestack"}, {address: 4, function: "gogo"}, {address: 5, function: "runtime.save_g"}}
	for _, back := range []path{{in(13)}, {in(13), in(14)}} {
		var f follower
		for _, b := range slices.Concat(path{marker, caller, start, grow}, away, back, path{start, body, marker}) {
			f.visit("0", b)
		}
		if len(f.paths) != 1 || !slices.Equal(f.paths[0], path{caller, start, body}) {
			t.Errorf("with %d blocks on the way back, the paths are %v", len(back), f.paths)
		}
	}
}
