package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/tlsext"
)

func write(t *testing.T, name, content string) string {
	Succeed(os.WriteFile(name, []byte(content), 0o777))
	return name
}

func TestParse(t *testing.T) {
	for line, want := range map[string]string{
		"build -all .":                   "{true } [] build [.]",
		"-all build .":                   "{true } [] build [.]",
		"-all test . --all":              "{true } [] test [.]",
		"run -tags a -race -all":         "{true } [] run [-tags a -race]",
		"run -race . -all -C x":          "{false } [] run [-race . -all -C x]",
		"test . -args -all":              "{false } [] test [. -args -all]",
		"build -o all all":               "{false } [] build [-o all all]",
		"-all -C a build":                "{true } [-C a] build []",
		"build -all -C=a .":              "{true } [-C a] build [.]",
		"-policy require-kex run -all .": "{true require-kex} [] run [.]",
		"flags -all -policy=require-all": "{true require-all} [] flags []",
		"-all vet -all":                  "{true } [] vet [-all]",
		"doc -all":                       "{false } [] doc [-all]",
		"-all tool x -C a -policy b":     "{true } [] tool [x -C a -policy b]",
		"-all":                           "there is no verb",
		"build -all=false":               "-all takes no value",
		"build -policy require-all":      "-policy needs -all",
		"build -all -policy":             `-policy is ""; the valid values are prefer,`,
		"build -all -policy kex":         `-policy is "kex"`,
		"-all -policy require-all build -policy prefer": "-policy is both",
		"flags .": `flags does not take "."`,
	} {
		c, err := parse(strings.Fields(line))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%v %v %s %v", c.options, c.chdir, c.verb, c.args)
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestPoliciesAreTheEngines(t *testing.T) {
	var names []string
	for p := tlsext.Prefer; !strings.HasPrefix(p.String(), "Policy("); p++ {
		names = append(names, p.String())
	}
	if !slices.Equal(names, policies) {
		t.Errorf("the engine has %q, and we have %q", names, policies)
	}
}

func goEnv(t *testing.T, name string) string {
	return strings.TrimSpace(testenv.Go(t, ".", "env", name))
}

const userProgram = `package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"os"

	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/quic-go/quic-go"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	fmt.Printf("hooked=%v args=%q\n", quicext.Hooked(), os.Args[1:])
	if quicext.Hooked() {
		h := must(pki.NewHierarchy(pki.HierarchyOptions{Intermediate: true}))
		config := must(quicext.Config(&tls.Config{Certificates: []tls.Certificate{h.Server}, RootCAs: h.Roots, NextProtos: []string{"a"}}))
		listener := must(quic.ListenAddr("127.0.0.1:0", config, nil))
		fmt.Println(quicext.Report(must(quic.DialAddr(context.Background(), listener.Addr().String(), config, nil))).Signature)
	}
}
`

// getTool makes dir a module that has this checkout's hybridgo as a tool.
func getTool(t *testing.T, dir string) {
	write(t, filepath.Join(dir, "go.mod"), fmt.Sprintf("module example.com/app\ngo 1.26.0\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, testenv.Root()))
	write(t, filepath.Join(dir, "go.sum"), string(Must(os.ReadFile(filepath.Join(testenv.Root(), "go.sum")))))
	// The module cache stands in for the network, which has no such module.
	testenv.Go(t, testenv.Root(), "list", "-deps", "./quicext")
	t.Setenv("GOPROXY", "file://"+goEnv(t, "GOMODCACHE")+"/cache/download")
	testenv.Go(t, dir, "get", "-tool", module+"/cmd/hybridgo")
}

// TestInAUsersModule follows the steps of docs/quic.md, in a path with spaces.
func TestInAUsersModule(t *testing.T) {
	if testing.Short() || runtime.GOOS == "windows" {
		t.Skip("builds programs, and needs a shell")
	}
	dir := filepath.Join(t.TempDir(), "my app")
	os.Mkdir(dir, 0o777)
	write(t, filepath.Join(dir, "main.go"), userProgram)
	getTool(t, dir)
	testenv.Go(t, dir, "list", "-mod=mod", "-deps", ".") // adds quic-go, as "go mod tidy" would

	// Plain and hooked builds take turns on one cache.
	for range 2 {
		if out := testenv.Go(t, dir, "run", ".", "a b"); !strings.Contains(out, `hooked=false args=["a b"]`) {
			t.Errorf("a plain build printed %s", out)
		}
		if out := testenv.Go(t, dir, "tool", "hybridgo", "run", ".", "a b", "-toolexec"); !strings.Contains(out, `hooked=true args=["a b" "-toolexec"]`) || !strings.Contains(out, "falcon512") {
			t.Errorf("a hooked build printed %s", out)
		}
	}

	tool := filepath.Join(dir, "hybrid go")
	testenv.Go(t, dir, "build", "-o", tool, module+"/cmd/hybridgo")
	run := func(env string, args ...string) *testenv.Process {
		cmd := exec.Command(tool, args...)
		cmd.Env = append(os.Environ(), env)
		return testenv.Start(t, cmd)
	}
	fakeGo := filepath.Join(dir, "bin")
	os.Mkdir(fakeGo, 0o777)
	write(t, filepath.Join(fakeGo, "go"), "#!/bin/sh\n[ $1 = env ] && exit\ntrap 'exit 7' TERM\necho ready\nwhile :; do /bin/sleep 0.1; done\n")
	compiler := write(t, filepath.Join(dir, "compile"), "#!/bin/sh\necho compile version go1.99.0\n")
	for _, test := range []struct {
		p      *testenv.Process
		output string
		status int
	}{
		{run("GOBIN="+dir, "install", "-C", dir, "."), "", 0},
		{run("A=", "build", "-no-such-flag"), "flag provided but not defined", 2},
		{run("A=", "-all", "env", "GOOS"), runtime.GOOS, 0},
		{run("A=", "version"), `^go version go\S+ \S+ hybridtls \S+\n$`, 0},
		{run("A=", "GOOS=js"), "usage:", 2},
		{run("A=", "GOOS=nonesuch", "GOARCH=arm64", "build"), "nonesuch/arm64", 2},
		{run("A=", "build", "-toolexec", "time"), "another -toolexec", 1},
		{run("GOFLAGS=-toolexec=time", "build"), "another -toolexec", 1},
		{run("A=", toolMode, compiler, "-V=full"), "the hook knows go1.26 and go1.27.*go1.99.0", 1},
	} {
		test.p.Await(test.output)
		if test.p.Status() != test.status {
			t.Errorf("%q: status %d, want %d\n%s", test.p.Args, test.p.Status(), test.status, test.p.Output())
		}
	}
	testenv.Start(t, exec.Command(filepath.Join(dir, "app"))).Await("hooked=true")

	signalled := run("PATH="+fakeGo, "build")
	signalled.Await("ready")
	signalled.Process.Signal(syscall.SIGTERM)
	if signalled.Status() != 7 {
		t.Errorf("after SIGTERM the status is %d, want the go command's 7", signalled.Status())
	}
}

// Each mode compiles crypto/tls from other files, or with other arguments.
func TestOtherBuildModes(t *testing.T) {
	if testing.Short() {
		t.Skip("builds programs")
	}
	dir := t.TempDir()
	source := write(t, filepath.Join(dir, "main.go"), "package main\nimport \"crypto/tls\"\nfunc main() { new(tls.Config).HybridTLSSlot() }\n")
	modes := []string{"build -cover -coverpkg=crypto/tls"}
	if os.Getenv("HYBRIDTLS_ALL_BUILDS") != "" { // each compiles the standard library again
		modes = append(modes, "build -race", "GOOS=windows GOARCH=arm64 build")
	}
	for _, mode := range modes { // the program compiles only with the hook
		testenv.Go(t, ".", append(strings.Fields("tool hybridgo "+mode), "-o", filepath.Join(dir, "out"), source)...)
	}
}
