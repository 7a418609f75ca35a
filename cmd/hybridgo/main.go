package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/stdtls/patch"
)

const usage = `usage: hybridgo [NAME=VALUE]... [-all] [-policy POLICY] VERB [arguments]

  -all            run every TLS and QUIC connection of the program on the engine
  -policy POLICY  with -all, build in a policy that nothing can weaken:
                  prefer, require-kex, require-all or require-cnsa2
  NAME=VALUE      set a variable, such as GOOS, for the go command alone

  build, install, run, test   as for the go command; the flags may also follow the verb
  flags                       print a value for GOFLAGS with which the go command does the same
  patch                       print all that is added to the standard library
  version                     print the versions of Go and of the engine

Every other verb goes to the go command.`

// One of these is the first argument when the go command runs us.
const (
	toolMode   = "toolexec"        // our flags follow
	engineMode = "toolexec-engine" // a file with an engineBuild follows
)

func main() {
	if os.Getenv(probeVariable) != "" {
		os.Exit(probeAnswer)
	}
	line, err := parse(os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "hybridgo: %v\n\n%s\n", err, usage)
		os.Exit(2)
	}
	if err := line.run(); err != nil {
		fmt.Fprintln(os.Stderr, "hybridgo:", err)
		os.Exit(1)
	}
}

func (c *commandLine) run() error {
	switch {
	case c.verb == toolMode:
		flags := flag.NewFlagSet(toolMode, flag.ExitOnError)
		flags.BoolVar(&c.all, "all", false, "")
		flags.StringVar(&c.policy, "policy", "", "")
		flags.Parse(c.args)
		return runTool(c.options, c.adjust, flags.Args())
	case c.verb == engineMode && len(c.args) > 0:
		b, err := readEngineBuild(c.args[0])
		if err != nil {
			return err
		}
		return runTool(options{}, b.adjust, c.args[1:])
	case slices.Contains([]string{"help", "-h", "-help", "--help"}, c.verb) && len(c.args) == 0:
		fmt.Println(usage)
		return nil
	}
	g, err := findGo()
	if err != nil {
		return err
	}
	switch {
	case slices.Contains(buildVerbs, c.verb) || c.verb == "vet":
		self, err := os.Executable()
		if err != nil {
			return err
		}
		hook, err := c.hook(g, self)
		if err != nil {
			return err
		}
		c.args = slices.Insert(c.args, 0, hook)
	case c.verb == "flags":
		return c.printFlags(g)
	case c.verb == "patch":
		root, err := g.output("env", "GOROOT")
		if err != nil {
			return err
		}
		return patch.Print(os.Stdout, root)
	case c.verb == "version" && len(c.args) == 0:
		version, err := g.output(append(c.chdir, "version")...)
		if err == nil { // on one line, from which makefiles pick the third word
			fmt.Println(version, "hybridtls", ownVersion())
		}
		return err
	}
	return become(g.path, slices.Concat(c.chdir, []string{c.verb}, c.args))
}

// printFlags prints GOFLAGS as it is, with our hook.
func (c *commandLine) printFlags(g goCommand) error {
	self, err := lastingPath(g)
	if err != nil {
		return err
	}
	hook, err := c.hook(g, self)
	if err != nil {
		return err
	}
	if strings.Contains(hook, "'") {
		return fmt.Errorf("GOFLAGS cannot hold the quotes in %s; move hybridgo to a path that has none", hook)
	}
	_, err = fmt.Println(strings.TrimSpace(g.flagsBeside(hook) + " '" + hook + "'"))
	return err
}

// lastingPath returns a path of this program that outlives this process. When "go tool" has
// just built a tool, it runs that from a temporary directory, and keeps a copy in its cache.
func lastingPath(g goCommand) (string, error) {
	self, err := os.Executable()
	if err != nil || !regexp.MustCompile(`go-build\d+.b\d+.exe`).MatchString(self) {
		return self, err
	}
	if self, err = g.output("tool", "-n", module+"/cmd/hybridgo"); err != nil {
		return "", errors.New("this hybridgo is a temporary file, which GOFLAGS cannot name; install it first")
	}
	return self, nil
}
