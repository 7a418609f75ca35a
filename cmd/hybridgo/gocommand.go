package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A program named go may be a shim that leads back to us. So each is first run with
// this variable, at which we exit with this status. No build ever sees the variable.
const (
	probeVariable = "HYBRIDGO_PROBE"
	probeAnswer   = 86
)

// A goCommand is the one that we stand in for.
type goCommand struct {
	path  string
	flags string // its GOFLAGS, which may come from "go env -w"
}

// findGo returns the first go on PATH that does not lead back to hybridgo.
func findGo() (goCommand, error) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path, err := exec.LookPath(filepath.Join(dir, "go"))
		if err != nil || !filepath.IsAbs(dir) {
			continue
		}
		probe := exec.Command(path, "env", "GOFLAGS")
		probe.Env = append(probe.Environ(), probeVariable+"=1", "GOTOOLCHAIN=local")
		flags, _ := probe.Output() // the command that follows explains any other failure
		if probe.ProcessState.ExitCode() != probeAnswer {
			return goCommand{path, strings.TrimSpace(string(flags))}, nil
		}
	}
	return goCommand{}, errors.New("PATH has no go command, or only one that leads back to hybridgo")
}

// flagsBeside returns GOFLAGS without the hook, which "hybridgo flags" may have put there.
func (g goCommand) flagsBeside(hook string) string {
	return strings.TrimSpace(strings.ReplaceAll(g.flags, "'"+hook+"'", ""))
}

func (g goCommand) output(args ...string) (string, error) {
	cmd := exec.Command(g.path, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}
