//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/sig"
)

// shim returns a directory with a go that runs hybridgo -all.
func shim(t *testing.T) string {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "go"), fmt.Sprintf("#!/bin/sh\nexec %q -all \"$@\"\n", builtTool()))
	return dir
}

func TestShimsDoNotRecurse(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	script, link := shim(t), t.TempDir()
	Succeed(os.Symlink(builtTool(), filepath.Join(link, "go")))
	shims := "PATH=" + script + ":" + link
	for _, dir := range []string{script, link} {
		expect(t, ".", 0, " hybridtls ", shims+":"+os.Getenv("PATH"), filepath.Join(dir, "go"), "version")
		expect(t, ".", 1, "leads back to hybridgo", shims, filepath.Join(dir, "go"), "version")
	}
}

func TestFlagsKeepsGOFLAGS(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	flags := expect(t, ".", 0, "-tags=a '-toolexec=", "GOFLAGS=-tags=a", builtTool(), "flags", "-all")
	if again := expect(t, ".", 0, "", "GOFLAGS="+flags, builtTool(), "flags", "-all"); again != flags {
		t.Errorf("%q has become %q", flags, again)
	}
	expect(t, ".", 1, "another -toolexec", "GOFLAGS="+flags, builtTool(), "build") // which would lose -all
}

// TestBuildSystemMake runs the manual's Makefile as it is, and with a shim.
func TestBuildSystemMake(t *testing.T) {
	testenv.NeedAllBuilds(t)
	dir, bin := newApp(t), t.TempDir()
	manual := Must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "rebuild.md")))
	write(t, filepath.Join(dir, "Makefile"), string(regexp.MustCompile("(?s)```make\n(.*?)```").FindSubmatch(manual)[1]))
	Succeed(os.Symlink(builtTool(), filepath.Join(bin, "hybridgo")))
	for _, way := range []struct{ first, arg, want string }{
		{bin, "GO=hybridgo -all", onEngine},
		{bin, "app", "tls: "}, // crypto/tls cannot load the pair
		{shim(t), "app", onEngine},
	} {
		expect(t, dir, 0, "", "PATH="+way.first+":"+os.Getenv("PATH"), "make", "-B", way.arg)
		expect(t, dir, 0, way.want, "./app")
	}
}

func TestBuildSystemVendoredAndOffline(t *testing.T) {
	testenv.NeedAllBuilds(t)
	dir := newApp(t)
	Succeed(os.RemoveAll(filepath.Join(dir, "vendor")))
	write(t, filepath.Join(dir, "main.go"), "package main\nimport \"example.com/app/a\"\nfunc main() { println(a.Result, `vendored`) }\n")
	getTool(t, dir)
	testenv.Go(t, dir, "mod", "vendor")
	t.Setenv("GOPROXY", "off")
	t.Setenv("GOMODCACHE", t.TempDir())
	flags := expect(t, dir, 0, "", "go", "tool", "hybridgo", "flags", "-all") // its first run, from a temporary file
	expect(t, dir, 0, onEngine, "GOFLAGS="+flags, "go", "run", ".")

	// Built so, the tool does not know where its source was.
	testenv.Go(t, dir, "build", "-trimpath", "-o", "hybridgo", module+"/cmd/hybridgo")
	expect(t, filepath.Join(dir, "a"), 0, onEngine, "../hybridgo", "run", "-all", "..")
}

func TestBuildSystemPolicy(t *testing.T) {
	testenv.NeedAllBuilds(t)
	dir, classical := newApp(t), "APP_PAIR="+newPair(t, sig.ECDSAP256())
	for policy, want := range map[string]string{"require-kex": "ECDSA; refused", "require-all": "refused; refused"} {
		expect(t, dir, 0, "", builtTool(), "build", "-all", "-policy", policy, "-ldflags=-X="+floorVariable+"=prefer")
		expect(t, dir, 0, "hybridtls.policy="+policy, "go", "version", "-m", "app")
		expect(t, dir, 0, want, classical, "HYBRIDTLS_POLICY=prefer", "./app")
	}
}

// The linker is the first to hear of these, so it is run by itself on a made-up program.
func TestLinkRefuses(t *testing.T) {
	dir := t.TempDir()
	older := write(t, filepath.Join(dir, "older.a"), floorPackage+".Load")
	for _, test := range []struct{ experiment, policy, want string }{
		{"arenas,boringcrypto", "", "GOEXPERIMENT=boringcrypto"},
		{"noboringcrypto", "require-all", "cannot take -policy"},
	} {
		mark := strings.Repeat("x", 16)
		imports := &importConfig{
			archives: map[string]string{"crypto/x509": older, enginePackage: older, floorPackage: older},
			modinfo:  fmt.Sprintf("%q", mark+"build\tGOEXPERIMENT="+test.experiment+"\n"+mark),
		}
		name := filepath.Join(dir, "importcfg")
		Succeed(imports.write(name))
		err := options{true, test.policy}.link(&toolCall{"link", []string{"-importcfg", name, "main.a"}})
		WantError(t, err, test.want)
	}
}
