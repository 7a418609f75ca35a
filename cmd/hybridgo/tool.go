package main

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/stdtls/patch"
)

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

// runTool runs one tool for the go command. Only the linker heeds the options, so all
// builds by hybridgo share what has been compiled. finish is what is left to do to a call after the patch.
func runTool(o options, finish func(*toolCall) error, command []string) error {
	if len(command) == 0 {
		return errors.New("no tool to run")
	}
	t := &toolCall{command[0], command[1:]}
	if slices.Equal(t.args, []string{"-V=full"}) {
		return identify(o, t)
	}
	if t.name() == "compile" {
		if err := applyPatch(t); err != nil {
			return err
		}
	}
	if err := finish(t); err != nil {
		return err
	}
	return become(t.path, t.args)
}

// ownCode is that part of this program which decides what the tools are given.
//
//go:embed tool.go stub.go engine.go link.go
var ownCode embed.FS

// identify answers for a tool. The go command keys its cache on the answer, so
// what we add to it keeps apart the results that could differ.
func identify(o options, t *toolCall) error {
	if t.name() != "compile" && t.name() != "link" {
		return become(t.path, t.args)
	}
	h := sha256.New()
	fmt.Fprintln(h, patch.Identity())
	err := hashSources(h, ownCode)
	if err == nil && t.name() == "link" && o.all {
		fmt.Fprintln(h, o, ownVersion())
		err = hashEngine(h)
	}
	if err != nil {
		return err
	}
	out, err := exec.Command(t.path, t.args...).Output()
	if err != nil {
		return fmt.Errorf("asking %s for its version: %w", t.path, err)
	}
	line := strings.TrimSpace(string(out))
	if fields := strings.Fields(line); len(fields) < 3 || strings.Contains(line, "devel") || !slices.Contains(patch.Releases, version.Lang(fields[2])) {
		return fmt.Errorf("the hook knows %s, and this is %q; upgrade hybridtls, or choose a release with GOTOOLCHAIN", strings.Join(patch.Releases, " and "), line)
	}
	_, err = fmt.Printf("%s hybridgo=%x\n", line, h.Sum(nil))
	return err
}

// applyPatch gives the compiler the patched files in the place of their originals.
func applyPatch(t *toolCall) error {
	path := *t.flag("-p")
	if path == "" {
		return errors.New("cannot tell from the compiler's arguments which package it builds")
	}
	patched, err := patch.Apply(path, t.sources())
	if err != nil {
		return err
	}
	for file, text := range patched {
		name := t.scratch(filepath.Base(file))
		if err := os.WriteFile(name, text, 0o666); err != nil {
			return err
		}
		t.args[slices.Index(t.args, file)] = name
	}
	return nil
}

// adjust is what a program's build does to each of its tools.
func (o options) adjust(t *toolCall) error {
	switch t.name() {
	case "compile":
		return importStub(t)
	case "link":
		return o.link(t)
	}
	return nil
}
