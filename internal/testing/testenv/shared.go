// Package testenv holds what the tests of several packages share.
package testenv

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Root returns the directory of the main module.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Vectors returns the path of a file or folder of outside test vectors, and
// skips the test if it is absent. The vectors are not part of the repository:
// they are in $HYBRIDTLS_VECTORS, or in shared/vectors beside the checkout.
func Vectors(t testing.TB, elem ...string) string {
	t.Helper()
	dir := os.Getenv("HYBRIDTLS_VECTORS")
	if dir == "" {
		dir = filepath.Join(Root(), "..", "shared", "vectors")
	}
	path := filepath.Join(dir, filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("outside vectors are absent: %v", err)
	}
	return path
}
