package interop

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// missingPeer skips the test, or fails it where every peer must be present.
func missingPeer(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("HYBRIDTLS_REQUIRE_PEERS") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// findPeer returns the program that variable names, or else the one on PATH.
func findPeer(t testing.TB, variable, program string) string {
	t.Helper()
	if named := os.Getenv(variable); named != "" {
		program = named
	}
	path, err := exec.LookPath(program)
	if err != nil {
		missingPeer(t, "%v; install it or set %s", err, variable)
	}
	return path
}

// findNodePackage returns the folder of an npm package. npm has installed what
// folder/package.json lists, either there or in the place that variable names.
func findNodePackage(t testing.TB, variable, folder, name string) string {
	t.Helper()
	dir := filepath.Join(cmp.Or(os.Getenv(variable), folder), "node_modules", name)
	if _, err := os.Stat(dir); err != nil {
		missingPeer(t, "%v; run npm install in interop/%s, or set %s", err, folder, variable)
	}
	return dir
}
