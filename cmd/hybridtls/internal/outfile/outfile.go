// Package outfile writes the command's output files, each whole or not at all.
package outfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/safetext"
)

// The modes of new files.
const (
	PublicMode  = 0o644
	PrivateMode = 0o600
)

// A File is one output. About describes it to the user.
type File struct {
	Path, About string
	Content     []byte
	Mode        fs.FileMode
}

// Public returns a file that anyone may read.
func Public(path, about string, content []byte) File { return File{path, about, content, PublicMode} }

// Private returns a file that only its owner may read.
func Private(path, about string, content []byte) File { return File{path, about, content, PrivateMode} }

// A NameError is a fault in the names themselves, and so in the command line.
type NameError string

func (e NameError) Error() string { return string(e) }

// Write writes the files and lists them on report. Each appears whole or
// not at all, and none before all are safely on disk under temporary names.
func Write(report io.Writer, files []File, force bool) error {
	if err := CheckPaths(files, force); err != nil {
		return err
	}
	staged := make([]string, len(files))
	for i, file := range files {
		var err error
		staged[i], err = stage(file)
		if staged[i] != "" {
			defer os.Remove(staged[i])
		}
		if err != nil {
			return Error(file.Path, err)
		}
	}
	for i, file := range files {
		if err := publish(staged[i], file.Path, force); err != nil {
			if !force { // they are ours, and half a hierarchy is of no use
				for _, written := range files[:i] {
					os.Remove(written.Path)
				}
			}
			return Error(file.Path, err)
		}
	}
	for _, file := range files {
		syncDirectory(filepath.Dir(file.Path))
	}
	table := tabwriter.NewWriter(report, 0, 0, 2, ' ', 0)
	for _, file := range files {
		fmt.Fprintf(table, "%s\t%s\n", safetext.Line(file.Path), safetext.Line(file.About))
	}
	return table.Flush()
}

// syncDirectory makes a new name outlast a loss of power. Windows and some file
// systems cannot, and the file is in place by then, so that is no error.
func syncDirectory(name string) {
	if dir, err := os.Open(name); err == nil {
		dir.Sync()
		dir.Close()
	}
}

// CheckEarly refuses a file, if one is named, before minutes go into a new key or
// one of a key's few signatures is spent.
func CheckEarly(path string, force bool) error {
	if path == "" {
		return nil
	}
	return cmp.Or(CheckPaths([]File{{Path: path}}, force), CheckWritable(path))
}

// CheckWritable tries to make a file in the directory of path.
func CheckWritable(path string) error {
	f, err := createBeside(path)
	if err != nil {
		return Error(path, err)
	}
	return cmp.Or(f.Close(), os.Remove(f.Name()))
}

// createBeside makes a temporary file, which has mode 0600 from the start.
func createBeside(path string) (*os.File, error) {
	return os.CreateTemp(filepath.Dir(path), ".hybridtls-*")
}

// CheckPaths refuses the files that [Write] would, without touching any.
func CheckPaths(files []File, force bool) error {
	seen := make(map[string]bool)
	for _, file := range files {
		if file.Path == "" {
			return NameError(fmt.Sprintf("the FILE has an empty name (%s)", file.About))
		}
		path, err := filepath.Abs(file.Path)
		if err != nil {
			return err
		}
		if seen[path] {
			return NameError(fmt.Sprintf("%s is named for two outputs", file.Path))
		}
		seen[path] = true
		switch info, err := os.Lstat(path); {
		case err != nil: // absent, or a fault that writing will name
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s exists and is not a regular file; nothing was written", file.Path)
		case isState(path) && !seen[strings.TrimSuffix(path, format.StateSuffix)]:
			return fmt.Errorf("%s is the state of a key, and is replaced only with that key; nothing was written", file.Path)
		case !force:
			return fmt.Errorf("%s already exists; nothing was written (--force replaces it)", file.Path)
		}
	}
	return nil
}

// isState reports whether path has the name of the state of a file that exists.
func isState(path string) bool {
	key, ok := strings.CutSuffix(path, format.StateSuffix)
	_, err := os.Stat(key)
	return ok && err == nil
}

// Error names the file that the user asked for, not the temporary one.
func Error(path string, err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("writing %s: %w", path, err)
}

// stage writes the content beside its destination, and returns that file's name once it exists.
func stage(file File) (string, error) {
	f, err := createBeside(file.Path)
	if err != nil {
		return "", err
	}
	_, err = f.Write(file.Content)
	if err == nil && file.Mode != PrivateMode {
		err = f.Chmod(file.Mode)
	}
	return f.Name(), cmp.Or(err, f.Sync(), f.Close())
}

func publish(staged, path string, force bool) error {
	if force {
		return os.Rename(staged, path)
	}
	// Unlike a rename, a link fails if another program has just made the file.
	if err := os.Link(staged, path); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// The file system has no links, so claim the name first.
	claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, PrivateMode)
	if err != nil {
		return err
	}
	if err = cmp.Or(claim.Close(), os.Rename(staged, path)); err != nil {
		os.Remove(path)
	}
	return err
}

// Replace keeps the old file unless the new one has been written whole.
func Replace(name string, content []byte) error {
	file := File{Path: name, Content: content, Mode: PublicMode}
	if old, err := os.Stat(name); err == nil {
		if !old.Mode().IsRegular() { // a pipe or a device has nothing to keep
			return os.WriteFile(name, content, PublicMode)
		}
		if file.Path, err = filepath.EvalSymlinks(name); err != nil {
			return err
		}
		file.Mode = old.Mode().Perm()
	}
	return Write(io.Discard, []File{file}, true)
}
