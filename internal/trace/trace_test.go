package trace

import (
	"bytes"
	"crypto/subtle"
	"os"
	"slices"
	"testing"
)

//go:noinline
func deep(n int) byte {
	var frame [1000]byte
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
	if want := []string{"early exit", "loop"}; os.Getenv(modeVariable) != emulated && !slices.Equal(slices.Compact(caught), want) {
		t.Errorf("caught %q, want %q", caught, want)
	}
}
