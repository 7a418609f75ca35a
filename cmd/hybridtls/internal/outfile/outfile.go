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
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/pki/record"
	"github.com/hybridtls/hybridtls/internal/safetext"
)

// A Kind says who may read a new file, and what it may replace.
type Kind int

// The kinds. Even by force, nothing replaces a key or a list but another of its kind.
const (
	Plain  Kind = iota
	List        // a revocation list, whose predecessor the caller has merged
	Key         // a private key, or its state
	Store       // PKCS #12
	NewCA       // a key of cert new, which alone replaces that of a CA
	Record      // a new CA's, which sets the old one aside
)

func (k Kind) private() bool { return k >= Key }

// A File is one output. About describes it to the user.
type File struct {
	Path, About string
	Content     []byte
	Kind        Kind
	Like        fs.FileInfo // whose owner, group and mode to take; if nil, those of the file that is replaced
}

// Public returns a file that anyone may read, as far as the umask allows.
func Public(path, about string, content []byte) File {
	return File{Path: path, About: about, Content: content}
}

// Private returns a key, which only its owner may read.
func Private(path, about string, content []byte) File {
	return File{Path: path, About: about, Content: content, Kind: Key}
}

// A NameError is a fault in the names themselves, and so in the command line.
type NameError string

func (e NameError) Error() string { return string(e) }

// Write writes the files and lists them on report. Each appears whole or not at all,
// and none before all are safely on disk. An interruption waits until they have appeared.
func Write(report io.Writer, files []File, force bool) error {
	aside, err := write(files, force)
	if err != nil {
		return err
	}
	files = append(aside, files...)
	table := tabwriter.NewWriter(report, 0, 0, 2, ' ', 0)
	for _, file := range files {
		fmt.Fprintf(table, "%s\t%s\n", safetext.Line(file.Path), safetext.Line(file.About))
	}
	return table.Flush()
}

// write returns the records that it has set aside.
func write(files []File, force bool) (aside []File, err error) {
	if len(files) > 1 {
		defer lockFolder(filepath.Dir(files[0].Path))()
	}
	if err := CheckPaths(files, force); err != nil {
		return nil, err
	}
	defer holdSignals()()
	ready := make([]*staged, len(files))
	for i, file := range files {
		if ready[i], err = stage(file); err != nil {
			return nil, Error(file.Path, err)
		}
		defer ready[i].discard()
	}
	for i, file := range files {
		if _, err := os.Lstat(file.Path); err == nil && force && file.Kind == Record {
			old := file.Path + time.Now().UTC().Format(".20060102-150405.000000")
			if err := os.Rename(file.Path, old); err != nil {
				return nil, err
			}
			aside = append(aside, File{Path: old, About: "the record of the CA that was replaced"})
		}
		if err := ready[i].publish(force); err != nil {
			if !force { // they are ours, and half a hierarchy is of no use
				for _, written := range files[:i] {
					os.Remove(written.Path)
				}
			}
			return nil, Error(file.Path, err)
		}
	}
	for _, file := range files {
		format.SyncFolder(filepath.Dir(file.Path))
	}
	return aside, nil
}

// CheckEarly refuses a file, if one is named, before minutes go into a new key or
// a CA records a certificate.
func CheckEarly(path string, kind Kind, force bool) error {
	if path == "" {
		return nil
	}
	return cmp.Or(CheckPaths([]File{{Path: path, Kind: kind}}, force), CheckWritable(path))
}

// CheckWritable tries to make a file in the place of path, and does not name it.
func CheckWritable(path string) error { return try(path, 0) }

// CheckRoom also tries to store as much as path now holds and a long chain, before one of a key's few signatures is spent.
func CheckRoom(path string) error {
	size := int64(128 << 10)
	if old, err := os.Stat(path); err == nil {
		size += min(old.Size(), format.MaxFileSize)
	}
	return try(path, size)
}

func try(path string, size int64) error {
	s, err := stage(Public(path, "", make([]byte, size)))
	if err != nil {
		return Error(path, err)
	}
	s.discard()
	return nil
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
		default:
			if what := irreplaceable(file); what != "" {
				return NameError(fmt.Sprintf("%s holds %s; nothing was written", file.Path, what))
			}
		}
	}
	return nil
}

// irreplaceable names what is in the way of a file and could not be made again.
func irreplaceable(file File) string {
	if file.Kind == List || file.Kind == Record {
		return ""
	}
	if record.IsRecord(file.Path) {
		return "the record of a CA"
	}
	switch old, err := format.Builtin().ReadFile(file.Path); {
	case errors.Is(err, fs.ErrPermission):
		return "something that we may not read"
	case err != nil:
	case len(old.RawCRLs()) > 0:
		return "a revocation list"
	case !old.HasKey() && !old.IsStore() || file.Kind == NewCA:
	case isOfCA(file.Path, old):
		return "a private key of a CA, which only cert new --force replaces"
	case file.Kind != Key && (old.HasKey() || file.Kind != Store):
		return "a private key"
	}
	return ""
}

// isOfCA goes by the key's record or state, or else by a certificate in its file or in one of the same name.
func isOfCA(path string, key *format.File) bool {
	for _, suffix := range []string{record.Suffix, format.StateSuffix} {
		if _, err := os.Stat(path + suffix); err == nil {
			return true
		}
	}
	files := []*format.File{key}
	for _, extension := range []string{".pem", ".crt"} {
		name := strings.TrimSuffix(path, filepath.Ext(path)) + extension
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			if file, err := format.Builtin().ReadFile(name); err == nil {
				files = append(files, file)
			}
		}
	}
	return slices.ContainsFunc(files, func(file *format.File) bool {
		certs, err := file.Certificates()
		return err == nil && format.SortChain(certs)[0].IsCA
	})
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

// Replace keeps the old file unless the new one has been written whole.
func Replace(name string, content []byte) error {
	file := Public(name, "", content)
	if old, err := os.Stat(name); err == nil {
		if !old.Mode().IsRegular() { // a pipe or a device has nothing to keep
			return os.WriteFile(name, content, 0o666)
		}
		if file.Path, err = filepath.EvalSymlinks(name); err != nil {
			return err
		}
	}
	return Write(io.Discard, []File{file}, true)
}
