package inventory

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/internal/judge"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

var room = "build\t-tags=" + strings.Repeat("x", 300)

// sleeper builds a program that prints a byte and waits for the end of its input, under some go line.
func sleeper(t testing.TB, goLine string) []byte {
	dir := t.TempDir()
	PutFile(filepath.Join(dir, "go.mod"), "module sleeper\ngo "+goLine)
	PutFile(filepath.Join(dir, "main.go"), `package main; import "os"; func main() { os.Stdout.Write([]byte{0}); os.Stdin.Read([]byte{0}) }`)
	testenv.Go(t, dir, "build", "-o", "sleeper", "-tags", strings.Repeat("x", 300))
	return Must(os.ReadFile(filepath.Join(dir, "sleeper")))
}

// withInfo adds lines to a sleeper's build information.
func withInfo(binary []byte, lines string) []byte {
	return bytes.ReplaceAll(binary, []byte(room), []byte((lines + room)[:len(room)]))
}

const rebuilt = "build\thybridtls.engine=v1.2.3\nbuild\thybridtls.rules=1\n"

func TestFolders(t *testing.T) {
	dir, plain, old := t.TempDir(), sleeper(t, "1.26"), sleeper(t, "1.22")
	files := map[string]struct {
		content []byte
		want    string
	}{
		"plain":     {plain, `true "" "" [] false rebuild it`},
		"old":       {old, `false "" "" [] false rebuild it with hybridgo -all, which also`},
		"imports":   {withInfo(plain, "dep\tgithub.com/hybridtls/hybridtls\tv1.0.0\t\n"), `true "v1.0.0" "" [] false rebuild it with hybridgo -all, since`},
		"rebuilt":   {withInfo(old, rebuilt), `true "v1.2.3" "prefer" [] false run it under require-kex`},
		"sub/floor": {withInfo(plain, rebuilt+"build\thybridtls.policy=require-all\n"), `true "v1.2.3" "require-all" [] true none`},
		"escapes": {
			withInfo(plain, rebuilt+"build\thybridtls.policy=require-all\ndep\tgithub.com/pion/dtls/v3\tv3.0.0\t\ndep\texample.com/outlstuff\tv1.0.0\t\n"),
			`true "v1.2.3" "require-all" [github.com/pion/dtls/v3] false put the connections`,
		},
		"cut":    {plain[:4096], `false "" "" [] false cannot tell: it begins as a program`},
		"script": {[]byte("#!/bin/sh\n"), ""},
	}
	os.Mkdir(filepath.Join(dir, "sub"), 0o700)
	for name, file := range files {
		PutFile(filepath.Join(dir, name), file.content)
	}
	os.Symlink("absent", filepath.Join(dir, "dangling"))
	os.Symlink(".", filepath.Join(dir, "loop"))
	exec.Command("mkfifo", filepath.Join(dir, "pipe")).Run()
	programs := slices.Collect(Walk(dir))
	for _, p := range programs {
		p.Judge(judge.RequireKeyExchange)
		got, want := fmt.Sprintf("%v %q %q %v %v %s", p.HybridByDefault, p.Engine, p.MinimumPolicy, p.OtherTLS, *p.Met, p.NextStep), files[filepath.ToSlash(p.Path[len(dir)+1:])].want
		if want == "" || !strings.HasPrefix(got, want) {
			t.Errorf("%s: %s", p.Path, got)
		}
	}
	if absent := slices.Collect(Walk(filepath.Join(dir, "absent"))); len(programs) != len(files)-1 || len(absent) != 1 || absent[0].CannotTell == "" {
		t.Errorf("found %d programs, and %+v", len(programs), absent)
	}
}

func TestProcesses(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	dir, plain := t.TempDir(), sleeper(t, "1.26")
	for name, content := range map[string]string{
		"new": string(withInfo(plain, rebuilt)), "old": string(withInfo(plain, "build\thybridtls.engine=v0.1.0\n")), "plain": string(plain),
		"all.toml":       "policy = 'require-all'",
		"exception.toml": "policy = 'require-all'\n[[rule]]\nhosts = ['secret.example']\npolicy = 'require-kex'\n[[rule]]\nhosts = ['a']\npolicy = 'prefer'\nuntil = 2020-01-01",
		"catch.toml":     "[[rule]]\npolicy = 'require-all'",
		"bad.toml":       "secret = 1",
		"lacking.toml":   "policy = 'require-all'\n[[rule]]\nroots = ['secret.pem']",
	} {
		os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700)
	}
	exec.Command("mkfifo", filepath.Join(dir, "pipe")).Run()
	wants := make(map[int]string)
	for command, want := range map[string]string{
		"new":                                          "prefer true",
		"new HYBRIDTLS_POLICY=require-kex":             "require-kex true",
		"new GODEBUG=tlsmlkem=0":                       "prefer false",
		"new HYBRIDTLS_CONFIG=all.toml":                "require-all true",
		"new HYBRIDTLS_CONFIG=" + dir + "/catch.toml":  "require-all true",
		"new HYBRIDTLS_CONFIG=exception.toml":          "require-kex true",
		"new HYBRIDTLS_CONFIG=bad.toml":                " true cannot tell",
		"new HYBRIDTLS_CONFIG=lacking.toml":            " true cannot tell",
		"new HYBRIDTLS_CONFIG=pipe":                    " true cannot tell",
		"new HYBRIDTLS_CONFIG=/proc/self/cwd/all.toml": " true cannot tell",
		"new HYBRIDTLS=off":                            "prefer true turn the engine on",
		"old HYBRIDTLS_CONFIG=all.toml":                "prefer true",
		"plain HYBRIDTLS_POLICY=require-all":           " true rebuild",
	} {
		words := strings.Fields(command)
		cmd := exec.Command(filepath.Join(dir, words[0]))
		cmd.Dir, cmd.Env = dir, append(words[1:], "TOKEN=secret")
		stdin, stdout := Must(cmd.StdinPipe()), Must(cmd.StdoutPipe())
		Succeed(cmd.Start())
		t.Cleanup(func() { stdin.Close(); cmd.Wait() })
		Must(stdout.Read([]byte{0})) // Start can return before /proc shows the environment
		wants[cmd.Process.Pid] = want
	}
	for p := range Processes() {
		if want, ours := wants[p.PID]; ours {
			delete(wants, p.PID)
			p.Judge(judge.Prefer)
			if got := fmt.Sprint(p.Policy, " ", p.HybridByDefault, " ", p.NextStep); !strings.HasPrefix(got, want) || bytes.Contains(Must(json.Marshal(p)), []byte("secret")) {
				t.Errorf("got %q, want %q, from %+v", got, want, p)
			}
		}
	}
	if len(wants) > 0 {
		t.Errorf("missed %v", wants)
	}
}

func BenchmarkThousandBinaries(b *testing.B) {
	dir := b.TempDir()
	for i := range 1000 {
		Succeed(os.Symlink(Must(os.Executable()), filepath.Join(dir, fmt.Sprint(i))))
	}
	for b.Loop() {
		if found := len(slices.Collect(Walk(dir))); found != 1000 {
			b.Fatal(found)
		}
	}
}
