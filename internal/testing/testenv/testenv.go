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

// Vectors returns the path of a file or folder of outside test vectors, which
// are in $HYBRIDTLS_VECTORS. It skips the test if that is absent.
func Vectors(t testing.TB, elem ...string) string {
	t.Helper()
	dir := os.Getenv("HYBRIDTLS_VECTORS")
	path := filepath.Join(dir, filepath.Join(elem...))
	if _, err := os.Stat(path); dir == "" || err != nil {
		t.Skipf("HYBRIDTLS_VECTORS names no folder that has %s", filepath.Join(elem...))
	}
	return path
}
