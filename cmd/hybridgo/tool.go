package main

import (
	"errors"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// releases are those whose standard library the patch has been tested against.
var releases = []string{"go1.26", "go1.27"}

// A toolCall is one run of a tool of the toolchain, which we may change before it starts.
type toolCall struct {
	path string
	args []string
}

func (t *toolCall) name() string { return strings.TrimSuffix(filepath.Base(t.path), ".exe") }

// flag returns the value that follows a flag, where it can be changed.
func (t *toolCall) flag(name string) *string {
	if i := slices.Index(t.args, name); i >= 0 && i+1 < len(t.args) {
		return &t.args[i+1]
	}
	return new(string)
}

// scratch returns the path for a file of ours, in a directory that the go command removes.
func (t *toolCall) scratch(name string) string {
	return filepath.Join(filepath.Dir(*t.flag("-importcfg")), "hybridgo_"+name)
}

// sibling returns the path of another program of the same release, from the directory of the tools.
func (t *toolCall) sibling(relative string) string {
	return filepath.Join(filepath.Dir(t.path), relative+filepath.Ext(t.path))
}

func (t *toolCall) sources() (files []string) {
	for i, arg := range t.args {
		if strings.HasSuffix(arg, ".go") && (i == 0 || t.args[i-1] != "-p") { // as in github.com/nats-io/nats.go
			files = append(files, arg)
		}
	}
	return files
}

// runTool runs one tool for the go command. extra, if there is one, is what the
// mode does to a call beyond applying the patch.
func runTool(p patch, extra func(*toolCall) error, command []string) error {
	if len(command) == 0 {
		return errors.New("no tool to run")
	}
	t := &toolCall{command[0], command[1:]}
	if slices.Equal(t.args, []string{"-V=full"}) {
		return identify(p, t)
	}
	if t.name() == "compile" {
		if err := p.apply(t); err != nil {
			return err
		}
	}
	if extra != nil {
		if err := extra(t); err != nil {
			return err
		}
	}
	return become(t.path, t.args)
}

// identify answers for a tool. The go command keys its cache on the answer, so
// what we add to it keeps hooked and plain results apart.
func identify(p patch, t *toolCall) error {
	_, linksEngine := p["crypto/x509"]
	var ours string
	switch {
	case t.name() == "compile":
		ours = p.identity()
	case t.name() == "link" && linksEngine:
		var err error
		if ours, err = engineIdentity(); err != nil {
			return err
		}
	default:
		return become(t.path, t.args)
	}
	out, err := exec.Command(t.path, t.args...).Output()
	if err != nil {
		return fmt.Errorf("asking %s for its version: %w", t.path, err)
	}
	line := strings.TrimSpace(string(out))
	if fields := strings.Fields(line); len(fields) < 3 || strings.Contains(line, "devel") || !slices.Contains(releases, version.Lang(fields[2])) {
		return fmt.Errorf("the hook knows %s, and this is %q; upgrade hybridtls, or choose a release with GOTOOLCHAIN", strings.Join(releases, " and "), line)
	}
	_, err = fmt.Printf("%s hybridgo=%s\n", line, ours)
	return err
}

// apply swaps in patched files if the compiler is about to build a package that has a recipe.
func (p patch) apply(t *toolCall) error {
	path := *t.flag("-p")
	if path == "" {
		return errors.New("cannot tell from the compiler's arguments which package it builds")
	}
	r, ok := p[path]
	if !ok {
		return nil
	}
	edits, err := r.plan(t.sources())
	if err != nil {
		return err
	}
	for _, edit := range edits {
		name := t.scratch(filepath.Base(edit.file))
		if err := os.WriteFile(name, edit.apply(), 0o666); err != nil {
			return err
		}
		t.args[slices.Index(t.args, edit.file)] = name
	}
	return nil
}

// withEngine is what -all does to the tools of a program's build.
func withEngine(t *toolCall) error {
	switch t.name() {
	case "compile":
		return importStub(t)
	case "link":
		return linkEngine(t)
	}
	return nil
}
