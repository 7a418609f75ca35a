package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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

// ownSource returns the directory in which this program was built, or "" if that
// has gone or is unknown. It is a checkout, or a part of the module cache.
func ownSource() string {
	_, file, _, _ := runtime.Caller(0)
	dir := filepath.Join(filepath.Dir(file), "..", "..")
	if _, err := os.Stat(filepath.Join(dir, "go.mod")); err != nil || !filepath.IsAbs(dir) {
		return ""
	}
	return dir
}

// engineSource returns the directory of the engine that belongs to this program.
func engineSource(t *toolCall) (string, error) {
	if dir := ownSource(); dir != "" {
		return dir, nil
	}
	out, err := goBeside(t, os.TempDir(), "mod", "download", "-json", module+"@"+ownVersion())
	var download struct{ Dir, Error string }
	json.Unmarshal(out, &download) // a failure has its reason in there too
	if download.Dir == "" {
		return "", fmt.Errorf("this hybridgo has lost its source, and cannot download it; install it again: %s (%v)", download.Error, err)
	}
	return download.Dir, nil
}

// hashEngine writes something that changes whenever the engine could, even in a checkout that is being edited.
func hashEngine(h io.Writer) error {
	dir := ownSource()
	if dir == "" {
		return nil
	}
	return hashSources(h, os.DirFS(dir))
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
