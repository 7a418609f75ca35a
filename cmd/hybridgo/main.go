// Hybridgo runs the go command so that quic-go can use the hybridtls engine.
//
//	go tool hybridgo [NAME=VALUE]... build|run|test|install|vet [arguments]
//	go tool hybridgo patch
//
// quic-go holds a concrete *tls.QUICConn, so no plain build can put another
// engine under it. Hybridgo is the go command's -toolexec. While crypto/tls is
// compiled, it lets a QUICConn delegate to an engine that a Config carries, and
// only quicext.Config sets one. No source file changes. "patch" prints every addition.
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
)

const usage = "usage: go tool hybridgo [NAME=VALUE]... build|run|test|install|vet [arguments]\n       go tool hybridgo patch"

// toolMode is the first argument when the go command runs us.
const toolMode = "toolexec"

func main() {
	var verb string
	args := os.Args[1:]
	for ; len(args) > 0 && verb == ""; args = args[1:] {
		if name, value, ok := strings.Cut(args[0], "="); !ok || flagName(name) != "" || os.Setenv(name, value) != nil {
			verb = args[0]
		}
	}
	var err error
	switch verb {
	case "build", "run", "test", "install", "vet":
		err = runGo(verb, args)
	case "patch":
		err = printPatch(os.Stdout)
	case toolMode:
		err = runTool(args)
	case "help", "-h", "-help", "--help":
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

// runGo becomes the go command, with this program as its -toolexec.
func runGo(verb string, args []string) error {
	goFlags, err := goEnv("GOFLAGS")
	if err != nil {
		return err
	}
	if hasToolexec(verb, args) || strings.Contains(goFlags, "-toolexec") {
		return errors.New("another -toolexec is already set, in the arguments or in GOFLAGS, and the go command takes only one")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	quote := `"` // the go command knows both kinds, and no escapes
	if strings.Contains(self, quote) {
		quote = `'`
	}
	first := 0 // -C must stay the first flag
	if len(args) > 0 && flagName(args[0]) == "C" {
		first = 1
		if !strings.Contains(args[0], "=") {
			first = min(len(args), 2)
		}
	}
	hook := "-toolexec=" + quote + self + quote + " " + toolMode
	return become("go", slices.Concat([]string{verb}, args[:first], []string{hook}, args[first:]))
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

// hasToolexec looks through the arguments that the go command reads for itself.
func hasToolexec(verb string, args []string) bool {
	switches := strings.Fields("a n v x race msan asan cover work trimpath buildvcs json linkshared modcacherw")
	for i := 0; i < len(args); i++ {
		switch name := flagName(args[i]); {
		case name == "toolexec":
			return true
		case name == "args" || verb == "run" && name == "":
			return false // the rest is the program's
		case verb == "run" && !strings.Contains(args[i], "=") && !slices.Contains(switches, name):
			i++ // its value
		}
	}
	return false
}
