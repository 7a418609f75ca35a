package main

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// releases are those whose crypto/tls the patch has been tested against.
var releases = []string{"go1.26", "go1.27"}

// The patch is a function of this source and of the Go release.
//
//go:embed patch.go
var patchSource []byte

// runTool runs one tool of the toolchain for the go command.
func runTool(command []string) error {
	if len(command) == 0 {
		return errors.New("no tool to run")
	}
	tool, args := command[0], command[1:]
	if strings.TrimSuffix(filepath.Base(tool), ".exe") == "compile" {
		if slices.Equal(args, []string{"-V=full"}) {
			return identify(tool)
		}
		var err error
		if args, err = patchArguments(args); err != nil {
			return err
		}
	}
	return become(tool, args)
}

// identify answers for the compiler. The go command keys its cache on the
// answer, so the patch's hash keeps hooked and plain objects apart.
func identify(compiler string) error {
	out, err := exec.Command(compiler, "-V=full").Output()
	if err != nil {
		return fmt.Errorf("asking %s for its version: %w", compiler, err)
	}
	line := strings.TrimSpace(string(out))
	if fields := strings.Fields(line); len(fields) < 3 || strings.Contains(line, "devel") || !slices.Contains(releases, version.Lang(fields[2])) {
		return fmt.Errorf("the hook knows %s, and this is %q; upgrade hybridtls, or choose a release with GOTOOLCHAIN", strings.Join(releases, " and "), line)
	}
	_, err = fmt.Printf("%s hybridgo=%x\n", line, sha256.Sum256(patchSource))
	return err
}

// patchArguments swaps in patched files if the compiler is about to build crypto/tls.
// They go beside its output, in a directory that the go command removes.
func patchArguments(args []string) ([]string, error) {
	value := func(flag string) string {
		if i := slices.Index(args, flag); i >= 0 && i+1 < len(args) {
			return args[i+1]
		}
		return ""
	}
	switch value("-p") {
	case "":
		return nil, errors.New("cannot tell from the compiler's arguments which package it builds")
	case "crypto/tls":
	default:
		return args, nil
	}
	var files []string
	for _, arg := range args {
		if strings.HasSuffix(arg, ".go") {
			files = append(files, arg)
		}
	}
	edits, err := plan(files)
	if err != nil {
		return nil, err
	}
	args = slices.Clone(args)
	for _, edit := range edits {
		name := filepath.Join(filepath.Dir(value("-o")), "hybridgo_"+filepath.Base(edit.file))
		if err := os.WriteFile(name, edit.apply(), 0o666); err != nil {
			return nil, err
		}
		args[slices.Index(args, edit.file)] = name
	}
	return args, nil
}
