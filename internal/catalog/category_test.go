package catalog

import (
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/pki/format"
)

func TestExactlyThePostQuantumHaveACategory(t *testing.T) {
	isPostQuantum := make(map[string]bool)
	for _, g := range Named() {
		isPostQuantum[g.Name] = g.Class == hybrid.PostQuantum
	}
	for _, s := range format.Builtin().AllSchemes() {
		isPostQuantum[s.Name()] = s.PostQuantum()
	}
	for name, want := range isPostQuantum {
		if got := Category(name); (got > 0) != want || IsClassical(name) == want && !strings.Contains(name, "mceliece") {
			t.Errorf("%s has category %d", name, got)
		}
	}
}
