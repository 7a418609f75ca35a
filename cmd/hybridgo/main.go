// Hybridgo runs the go command so that a program can use the hybridtls engine
// where its source says crypto/tls.
//
//	hybridgo [NAME=VALUE]... build|install|run|test [-all] [arguments]
//	hybridgo [NAME=VALUE]... vet [arguments]
//	hybridgo patch [-all]
//
// With -all, every tls.Conn and tls.QUICConn of the program runs on the engine, and
// crypto/x509 has our algorithms. The environment of the program then sets its policy.
// Without -all, only the QUIC connections whose config comes from quicext do.
//
// Hybridgo is the go command's -toolexec, and adds some lines to the standard library
// while that is compiled. No source file changes. "patch" prints every addition.
//
// NAME=VALUE sets a variable for the go command alone. GOOS and GOARCH go there,
// or "go tool" would build hybridgo itself for the other machine.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/stdtls/patch"
)

const usage = `usage: hybridgo [NAME=VALUE]... build|install|run|test [-all] [arguments]
       hybridgo [NAME=VALUE]... vet [arguments]
       hybridgo patch [-all]`

// One of these is the first argument when the go command runs us.
const (
	toolMode   = "toolexec"
	allMode    = "toolexec-all"
	engineMode = "toolexec-engine" // a file with an engineBuild follows
)

func main() {
	var verb string
	args := os.Args[1:]
	for ; len(args) > 0 && verb == ""; args = args[1:] {
		if name, value, ok := strings.Cut(args[0], "="); !ok || flagName(name) != "" || os.Setenv(name, value) != nil {
			verb = args[0]
		}
	}
	var err error
	switch {
	case slices.Contains([]string{"build", "run", "test", "install", "vet"}, verb):
		err = runGo(verb, args)
	case verb == "patch" && (len(args) == 0 || len(args) == 1 && flagName(args[0]) == "all"):
		err = printPatch()
	case verb == toolMode || verb == allMode:
		o := options{all: verb == allMode}
		err = runTool(o, o.adjust, args)
	case verb == engineMode && len(args) > 0:
		var b *engineBuild
		if b, err = readEngineBuild(args[0]); err == nil {
			err = runTool(options{}, b.adjust, args[1:])
		}
	case slices.Contains([]string{"help", "-h", "-help", "--help"}, verb):
		fmt.Println(usage)
	default:
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "hybridgo:", err)
		os.Exit(1)
	}
}

// options are what the flags of hybridgo ask for.
type options struct{ all bool }

func printPatch() error {
	root, err := goEnv("GOROOT")
	if err != nil {
		return err
	}
	return patch.Print(os.Stdout, root)
}

// runGo becomes the go command, with this program as its -toolexec.
func runGo(verb string, args []string) error {
	goFlags, err := goEnv("GOFLAGS")
	if err != nil {
		return err
	}
	if findFlag(verb, args, "toolexec") >= 0 || strings.Contains(goFlags, "-toolexec") {
		return errors.New("another -toolexec is already set, in the arguments or in GOFLAGS, and the go command takes only one")
	}
	mode := toolMode
	if i := findFlag(verb, args, "all"); i >= 0 && verb != "vet" { // which has a flag of that name
		if strings.Contains(args[i], "=") {
			return errors.New("-all takes no value")
		}
		mode, args = allMode, slices.Delete(args, i, i+1)
		if findFlag(verb, args, "compiler") >= 0 || strings.Contains(goFlags, "-compiler") {
			return errors.New("-all works only with the default compiler")
		}
	}
	hook, err := toolexecFlag(mode)
	if err != nil {
		return err
	}
	ours := []string{hook}
	if verb == "test" && mode == allMode && slices.ContainsFunc(os.Environ(), setsOurVariable) && !strings.Contains(goFlags, "-count=") {
		// The engine reads its variables before a test records what it depends on,
		// so a cached result would stand for a run under any policy.
		ours = append(ours, "-count=1")
	}
	first := 0 // -C must stay the first flag
	if len(args) > 0 && flagName(args[0]) == "C" {
		first = min(len(args), 2)
		if strings.Contains(args[0], "=") {
			first = 1
		}
	}
	return become("go", slices.Concat([]string{verb}, args[:first], ours, args[first:]))
}

func setsOurVariable(entry string) bool { return strings.HasPrefix(entry, "HYBRIDTLS") }

// toolexecFlag returns the flag that makes the go command run its tools through us.
func toolexecFlag(args ...string) (string, error) {
	self, err := os.Executable()
	var words []string
	for _, word := range append([]string{self}, args...) {
		quote := `"` // the go command knows both kinds, and no escapes
		if strings.Contains(word, quote) {
			quote = `'`
		}
		words = append(words, quote+word+quote)
	}
	return "-toolexec=" + strings.Join(words, " "), err
}

func goEnv(name string) (string, error) {
	cmd := exec.Command("go", "env", name)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}

// flagName returns the name in "-name", "--name" or "-name=value", or "".
func flagName(arg string) string {
	if !strings.HasPrefix(arg, "-") {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	return name
}

// findFlag returns the position of a flag among the arguments that the go command reads for itself, or -1.
func findFlag(verb string, args []string, wanted string) int {
	switches := strings.Fields("all a n v x race msan asan cover work trimpath buildvcs json linkshared modcacherw")
	for i := 0; i < len(args); i++ {
		switch name := flagName(args[i]); {
		case name == wanted:
			return i
		case name == "args" || verb == "run" && name == "":
			return -1 // the rest is the program's
		case verb == "run" && !strings.Contains(args[i], "=") && !slices.Contains(switches, name):
			i++ // its value
		}
	}
	return -1
}
