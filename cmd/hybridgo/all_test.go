package main

import (
	"archive/zip"
	"bytes"
	"crypto"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/rogpeppe/go-internal/txtar"
)

// What testdata/app.txt prints with a Falcon pair, if it runs on the engine.
const onEngine = "304 X25519MLKEM768 falcon512; refused vendored"

// newApp returns the directory of that program, and gives it a Falcon pair.
func newApp(t *testing.T) string {
	if testing.Short() {
		t.Skip("builds programs")
	}
	dir := filepath.Join(t.TempDir(), "my app")
	Succeed(txtar.Write(Must(txtar.ParseFile("testdata/app.txt")), dir))
	t.Setenv("APP_PAIR", newPair(t, falcon.Falcon512()))
	return dir
}

func newPair(t *testing.T, scheme sig.Scheme) string {
	pair := testpki.Leaf("localhost", scheme, nil)
	key := Must(pki.Builtin().EncodePrivateKey(pair.PrivateKey.(crypto.Signer), nil))
	return write(t, filepath.Join(t.TempDir(), "pair"), string(pki.EncodeCertificates(pair.Certificate...))+string(key))
}

// builtTool is the path of a hybridgo in the build cache.
var builtTool = sync.OnceValue(func() string {
	return strings.TrimSpace(string(Must(exec.Command("go", "tool", "-n", "hybridgo").Output())))
})

// expect runs a program in dir. Words with an equals sign before it are variables.
func expect(t *testing.T, dir string, wantStatus int, want string, words ...string) string {
	t.Helper()
	program := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	cmd := exec.Command(words[program], words[program+1:]...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), words[:program]...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != wantStatus || !strings.Contains(string(out), want) {
		t.Errorf("%q: %v, want status %d and %q in\n%s", words, err, wantStatus, want, out)
	}
	return string(out)
}

func contents(dir string) string {
	var all strings.Builder
	fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		fmt.Fprintln(&all, name, text)
		return err
	})
	return all.String()
}

func TestAllInAnUnmodifiedProgram(t *testing.T) {
	dir, bin, tool := newApp(t), t.TempDir(), builtTool()
	before, app := contents(dir), filepath.Join(bin, "app")
	expect(t, dir, 0, onEngine, tool, "-all", "run", ".")
	var builds sync.WaitGroup
	builds.Go(func() { expect(t, dir, 0, "", "GOBIN="+bin, tool, "install", "-all") })
	plainTest := []string{"GOFLAGS=" + expect(t, dir, 0, "", tool, "flags", "-all"), "go", "test", "-vet=off", "-v", "."}
	builds.Go(func() { expect(t, dir, 0, onEngine, plainTest...) })
	builds.Wait()
	// That result is now in the cache, and must not stand for a run under a variable.
	expect(t, dir, 0, "(cached)", tool, "test", "-all", "-vet=off", "-v", ".")
	for range 2 {
		log := filepath.Join(bin, "log")
		expect(t, dir, 0, onEngine, append([]string{"HYBRIDTLS_REPORT=" + log}, plainTest...)...)
		if err := os.Remove(log); err != nil {
			t.Error("the test has not run:", err)
		}
	}
	if contents(dir) != before {
		t.Error("the program's files have changed")
	}
	for _, recorded := range []string{"hybridtls.engine=", "dep\t" + circl, "dep\t" + module, "golang.org/x/sys\tv0.1.0", "panicnil=1"} {
		expect(t, dir, 0, recorded, "go", "version", "-m", app)
	}

	classical := "APP_PAIR=" + newPair(t, sig.ECDSAP256())
	expect(t, dir, 0, "304 X25519MLKEM768 ECDSA; 303 X25519 ECDSA", classical, app)
	expect(t, dir, 0, "304 X25519MLKEM768 ECDSA; refused", classical, "HYBRIDTLS_POLICY=require-kex", app)
	expect(t, dir, 0, "refused; refused", classical, "HYBRIDTLS_POLICY=require-all", app)
	expect(t, dir, 0, "304 X25519 ECDSA; 303 X25519 ECDSA", classical, "HYBRIDTLS=off", app)
	expect(t, dir, 0, `"post_quantum_authentication":true`, "HYBRIDTLS_POLICY=require-all", "HYBRIDTLS_REPORT=stderr", app)
	expect(t, dir, 0, "cannot be written", "HYBRIDTLS_REPORT="+bin, app)
	expect(t, dir, 2, "the valid ones are prefer, require-kex, require-all", "HYBRIDTLS_POLICY=all", app)
	expect(t, dir, 2, "cannot be enforced", "HYBRIDTLS_POLICY=require-kex", "GODEBUG=fips140=on", app)
}

func TestAllWithAPartOfUsOrNoTLS(t *testing.T) {
	dir, root, tool := newApp(t), testenv.Root(), builtTool()
	onlyPKI := write(t, filepath.Join(dir, "pki.go"), `package main
		import ("crypto/tls"; "crypto/x509"; "net"; "`+module+`/pki")
		func main() {
			h, _ := pki.NewHierarchy(pki.HierarchyOptions{})
			a, b := net.Pipe()
			go tls.Server(a, &tls.Config{Certificates: []tls.Certificate{h.Server}, SessionTicketsDisabled: true}).Handshake()
			_, err := x509.MarshalPKCS8PrivateKey(h.Server.PrivateKey)
			println("passed:", err == nil, tls.Client(b, &tls.Config{RootCAs: h.Roots, ServerName: "localhost"}).Handshake() == nil)
		}`)
	expect(t, root, 0, "passed: true true", tool, "run", "-all", onlyPKI)

	noTLS := write(t, filepath.Join(dir, "none.go"), "package main\nfunc main() { println(`ran`) }\n")
	expect(t, root, 0, "ran", tool, "run", "-all", noTLS)
}

// A package that imports one of the standard library could connect through it, if that leads to crypto/x509.
func TestEveryWayToX509IsKnown(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	listed := testenv.Go(t, ".", "list", "-f", `{{range .Deps}}{{if eq . "crypto/x509"}}{{$.ImportPath}}{{end}}{{end}}`, "std")
	if !strings.Contains(listed, "net/http") {
		t.Fatal(listed)
	}
	for path := range strings.FieldsSeq(listed) {
		if !reachesX509(path) && !strings.Contains(path, "internal") && !within(path, "vendor") {
			t.Errorf("reachesX509 lacks %s", path)
		}
	}
}

func TestAllInOtherBuildModes(t *testing.T) {
	testenv.NeedAllBuilds(t)
	dir, tool := newApp(t), builtTool()
	expect(t, dir, 0, onEngine, tool, "test", "-all", "-vet=off", "-v", "-coverpkg=crypto/tls,./...")
	expect(t, dir, 0, onEngine, tool, "run", "-all", "-race", "-trimpath", ".")
	expect(t, dir, 0, "", tool, "GOOS=windows", "GOARCH=arm64", "build", "-all")
	expect(t, dir, 0, "hybridtls.engine=", "go", "version", "-m", "app.exe")

	var profile bytes.Buffer
	Succeed(pprof.StartCPUProfile(&profile))
	for range 10 {
		newPair(t, falcon.Falcon512())
	}
	pprof.StopCPUProfile()
	write(t, filepath.Join(dir, "default.pgo"), profile.String())
	expect(t, dir, 0, "", tool, "build", "-all")
	expect(t, dir, 0, "-pgo=", "go", "version", "-m", "app")
	expect(t, dir, 0, onEngine, "./app")
}

// publish adds the files of a module to a proxy's directory, as version v1.0.0.
func publish(t *testing.T, proxy, path, dir string, files []string) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, name := range files {
		Must(Must(w.Create(path + "@v1.0.0/" + name)).Write(Must(os.ReadFile(filepath.Join(dir, name)))))
	}
	w.Close()
	proxy = filepath.Join(proxy, path, "@v")
	os.MkdirAll(proxy, 0o777)
	write(t, filepath.Join(proxy, "v1.0.0.zip"), archive.String())
	write(t, filepath.Join(proxy, "v1.0.0.mod"), string(Must(os.ReadFile(filepath.Join(dir, "go.mod")))))
	write(t, filepath.Join(proxy, "v1.0.0.info"), `{"Version": "v1.0.0"}`)
	write(t, filepath.Join(proxy, "list"), "v1.0.0\n")
}

// TestAllWithoutACheckout follows the README, with both modules from a proxy.
func TestAllWithoutACheckout(t *testing.T) {
	testenv.NeedAllBuilds(t)
	dir, proxy, bin := newApp(t), t.TempDir(), t.TempDir()
	write(t, filepath.Join(dir, "go.mod"), "module example.com/app\ngo 1.20\n")
	write(t, filepath.Join(dir, "main.go"), "package main\nimport \"example.com/app/a\"\nfunc main() { println(a.Result, `vendored`) }\n")
	publish(t, proxy, "example.com/app", dir, []string{"go.mod", "main.go", "a/a.go"})
	var ours []string
	fs.WalkDir(os.DirFS(testenv.Root()), ".", func(name string, entry fs.DirEntry, err error) error {
		if _, other := os.Stat(filepath.Join(testenv.Root(), name, "go.mod")); name != "." && entry.IsDir() && (other == nil || name[0] == '.') {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() && name[0] != '.' {
			ours = append(ours, name)
		}
		return err
	})
	publish(t, proxy, module, testenv.Root(), ours)

	testenv.Go(t, testenv.Root(), "mod", "download") // so that the cache can serve what the engine needs
	t.Setenv("GOPROXY", "file://"+proxy+",file://"+goEnv(t, "GOMODCACHE")+"/cache/download")
	t.Setenv("GOMODCACHE", t.TempDir())
	t.Setenv("GOFLAGS", "-modcacherw")
	t.Setenv("GOSUMDB", "off")
	t.Setenv("GOBIN", bin)
	// With -trimpath the tool cannot tell where its source was, and has to ask for it.
	testenv.Go(t, bin, "install", "-trimpath", module+"/cmd/hybridgo@latest")
	expect(t, bin, 0, "", "./hybridgo", "install", "-all", "example.com/app@latest")
	expect(t, bin, 0, onEngine, "./app")
	expect(t, bin, 0, "hybridtls.engine=v1.0.0", "go", "version", "-m", "app")
}

func TestAllWithGosOwnTests(t *testing.T) {
	testenv.NeedAllBuilds(t)
	test := []string{builtTool(), "test", "-all", "-vet=off", "-short"}
	expect(t, ".", 0, "ok", append(test, "net/http", "net/http/httptest", "net/http/httputil", "net/smtp", "crypto/x509")...)

	exceptions := regexp.MustCompile(`(?m)^Test.*`).FindAllString(string(Must(os.ReadFile("testdata/exceptions.txt"))), -1)
	expect(t, ".", 0, "ok", append(test, "-skip", "^("+strings.Join(exceptions, "|")+")$", "crypto/tls")...)
}
