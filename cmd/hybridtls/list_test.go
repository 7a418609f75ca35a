package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// A code point is on the wire and in stored sessions, so none may change by accident.
func TestCodePoints(t *testing.T) {
	var lines []string
	l := newListing()
	for _, a := range slices.Concat(l.Groups, l.Signatures) {
		lines = append(lines, fmt.Sprintf("%s 0x%04X\n", a.Name, a.CodePoint))
	}
	for _, s := range l.Suites {
		lines = append(lines, fmt.Sprintf("%s 0x%04X\n", s.Name, s.CodePoint))
	}
	slices.Sort(lines)
	const file = "testdata/codepoints.golden"
	if got := strings.Join(lines, ""); got != string(Must(os.ReadFile(file))) {
		t.Errorf("the code points differ from %s; they are now\n%s", file, got)
	}
}
