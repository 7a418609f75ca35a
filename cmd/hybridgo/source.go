package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/buildinfo"
)

const module = buildinfo.Module

// ownVersion returns the version of the module that this program was built from.
func ownVersion() string {
	return cmp.Or(buildinfo.Version(buildinfo.Own(), module), "(devel)")
}

// A source is where the engine is built.
type source struct {
	dir      string // the module that is built in
	vendored bool   // the engine is in that module's vendor directory
}

// ownSource returns what this program was built from: a checkout, a part of the module
// cache, or a vendor directory. Its dir is "" if that has gone or is unknown.
func ownSource() source {
	_, file, _, _ := runtime.Caller(0)
	dir := filepath.Join(filepath.Dir(file), "..", "..")
	if !filepath.IsAbs(dir) { // under -trimpath, only the module that we are run in can have it
		dir, _ = os.Getwd()
	} else if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
		return source{dir: dir}
	}
	for ; !vendorsUs(dir); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return source{}
		}
	}
	return source{dir, true}
}

// vendorsUs reports whether the module in dir has vendored this version of hybridgo.
func vendorsUs(dir string) bool {
	list, _ := os.ReadFile(filepath.Join(dir, "vendor", "modules.txt")) // most have none
	version := " " + regexp.QuoteMeta(ownVersion())
	if ownVersion() == "(devel)" { // a directory has replaced the module
		version = " => .*"
	}
	entry := regexp.MustCompile(`(?m)^# ` + module + `( .*)?` + version + `\r?$`)
	return entry.Match(list) && bytes.Contains(list, []byte(module+"/cmd/hybridgo"))
}

// engineSource returns the engine that belongs to this program.
func engineSource(t *toolCall) (source, error) {
	if s := ownSource(); s.dir != "" {
		return s, nil
	}
	out, err := source{dir: os.TempDir()}.runGo(t, "mod", "download", "-json", module+"@"+ownVersion())
	var download struct{ Dir, Error string }
	json.Unmarshal(out, &download) // a failure has its reason in there too
	if download.Dir == "" {
		return source{}, fmt.Errorf("this hybridgo has lost its source, and cannot download it; install it again: %s (%v)", download.Error, err)
	}
	return source{dir: download.Dir}, nil
}

// runGo runs the go command of the release that is building the program, without the program's settings.
func (s source) runGo(t *toolCall, args ...string) ([]byte, error) {
	settings := []string{"GOFLAGS=-mod=readonly", "GOWORK=off"}
	if s.vendored { // a workspace may have done that
		settings = []string{"GOFLAGS=-mod=vendor"}
	}
	cmd := exec.Command(t.sibling("../../../bin/go"), args...)
	cmd.Dir, cmd.Stderr = s.dir, os.Stderr
	cmd.Env = slices.Concat(cmd.Environ(), settings, []string{"GO111MODULE=on", "GOTOOLCHAIN=local", "GOROOT="})
	return cmd.Output()
}

// hashEngine writes something that changes whenever the engine could, even in a checkout that is being edited.
func hashEngine(h io.Writer) error {
	switch s := ownSource(); {
	case s.vendored:
		list, err := os.ReadFile(filepath.Join(s.dir, "vendor", "modules.txt"))
		h.Write(list)
		return cmp.Or(err, hashSources(h, os.DirFS(filepath.Join(s.dir, "vendor", module))))
	case s.dir != "":
		return hashSources(h, os.DirFS(s.dir))
	}
	return nil
}

func hashSources(h io.Writer, files fs.FS) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		if err != nil || strings.HasSuffix(name, "_test.go") || !slices.Contains([]string{".go", ".s", ".mod"}, filepath.Ext(name)) {
			return err
		}
		text, err := fs.ReadFile(files, name)
		fmt.Fprintf(h, "%s %x\n", name, sha256.Sum256(text))
		return err
	})
}
