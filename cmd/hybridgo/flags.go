package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// buildVerbs are those that link a program.
var buildVerbs = []string{"build", "install", "run", "test"}

// policies are the engine's. Importing them would make this program obey the engine's variables.
var policies = []string{"prefer", "require-kex", "require-all", "require-cnsa2"}

// options are what our own flags ask for.
type options struct {
	all    bool
	policy string
}

// A commandLine has the options apart from what is meant for the go command.
type commandLine struct {
	options
	chdir []string // -C and its value, which the go command wants first
	verb  string
	args  []string
}

// parse reads the arguments, and sets the variables among them.
func parse(args []string) (*commandLine, error) {
	c := &commandLine{args: args}
	for c.verb == "" {
		if len(c.args) == 0 {
			return nil, errors.New("there is no verb")
		}
		var err error
		switch name, value, assigns := strings.Cut(c.args[0], "="); {
		case slices.Contains([]string{"all", "policy", "C"}, flagName(name)):
			err = c.take(0)
		case assigns && flagName(name) == "":
			err, c.args = os.Setenv(name, value), c.args[1:]
		default:
			c.verb, c.args = c.args[0], c.args[1:]
		}
		if err != nil {
			return nil, err
		}
	}
	own, wanted := c.verb == "flags" || c.verb == "patch", []string{"C"}
	if own || slices.Contains(buildVerbs, c.verb) {
		wanted = append(wanted, "all", "policy")
	} else if c.verb != "vet" { // which has an -all of its own
		wanted = nil
	}
	for i := c.find(wanted...); i >= 0; i = c.find(wanted...) {
		if err := c.take(i); err != nil {
			return nil, err
		}
	}
	switch {
	case own && len(c.args) > 0:
		return nil, fmt.Errorf("%s does not take %q", c.verb, c.args[0])
	case c.policy != "" && !c.all:
		return nil, errors.New("-policy needs -all")
	}
	return c, nil
}

// take moves the flag at a position out of the arguments.
func (c *commandLine) take(i int) error {
	name, end := flagName(c.args[i]), i+1
	_, value, hasValue := strings.Cut(c.args[i], "=")
	if name != "all" && !hasValue && end < len(c.args) {
		value, end = c.args[end], end+1
	}
	c.args = slices.Delete(c.args, i, end)
	switch {
	case name == "C":
		c.chdir = append(c.chdir, "-C", value)
	case name == "all" && hasValue:
		return errors.New("-all takes no value")
	case name == "all":
		c.all = true
	case !slices.Contains(policies, value):
		return fmt.Errorf("-policy is %q; the valid values are %s", value, strings.Join(policies, ", "))
	case c.policy != "" && c.policy != value:
		return fmt.Errorf("-policy is both %s and %s", c.policy, value)
	default:
		c.policy = value
	}
	return nil
}

// find returns the position of the first of some flags among the arguments that the go command reads for itself, or -1.
func (c *commandLine) find(wanted ...string) int {
	switches := strings.Fields("all a n v x race msan asan cover work trimpath buildvcs json linkshared modcacherw")
	for i := 0; i < len(c.args); i++ {
		switch name := flagName(c.args[i]); {
		case slices.Contains(wanted, name):
			return i
		case name == "args" || c.verb == "run" && name == "":
			return -1 // the rest is the program's
		case c.verb == "run" && !strings.Contains(c.args[i], "=") && !slices.Contains(switches, name):
			i++ // its value
		}
	}
	return -1
}

// flagName returns the name in "-name", "--name" or "-name=value", or "".
func flagName(arg string) string {
	if !strings.HasPrefix(arg, "-") {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	return name
}

// hook returns the one flag with which the go command does what the options ask.
func (c *commandLine) hook(g goCommand, self string) (string, error) {
	args := []string{self, toolMode}
	if c.all {
		args = append(args, "-all")
	}
	if c.policy != "" {
		args = append(args, "-policy="+c.policy)
	}
	hook := toolexecFlag(args...)
	has := func(name string) bool { return c.find(name) >= 0 || strings.Contains(g.flagsBeside(hook), "-"+name) }
	switch {
	case has("toolexec"):
		return "", errors.New("another -toolexec is already set, in the arguments or in GOFLAGS, and the go command takes only one")
	case c.all && has("compiler"):
		return "", errors.New("-all works only with the default compiler")
	}
	return hook, nil
}

// toolexecFlag returns the flag that makes the go command run its tools through us.
func toolexecFlag(words ...string) string {
	for i, word := range words { // the go command knows both kinds of quotes, and no escapes
		if strings.Contains(word, `"`) {
			words[i] = `'` + word + `'`
		} else if strings.ContainsAny(word, " \t\r\n") {
			words[i] = `"` + word + `"`
		}
	}
	return "-toolexec=" + strings.Join(words, " ")
}
