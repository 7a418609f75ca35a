package main

import (
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
)

const (
	publicMode  = 0o644
	privateMode = 0o600
)

type outputFile struct {
	path, about string
	content     []byte
	mode        fs.FileMode
}

func addForceFlag(cmd *cobra.Command, force *bool) {
	cmd.Flags().BoolVar(force, "force", false, "replace files that exist")
}

// keyFiles returns the file of a new key, and that of its state if it has one.
func keyFiles(path string, key crypto.PrivateKey, password []byte) ([]outputFile, error) {
	about := "private key"
	if password != nil {
		about += ", encrypted"
	}
	stateful, ok := key.(sig.StatefulKey)
	if !ok {
		content, err := pki.Builtin().EncodePrivateKey(key.(crypto.Signer), password)
		return []outputFile{{path, about, content, privateMode}}, err
	}
	left, err := stateful.SignaturesLeft()
	if err != nil {
		return nil, err
	}
	content, state, err := pki.Builtin().EncodeStatefulKey(stateful, password)
	warning := fmt.Sprintf("the key's state, %d signatures left; never copy it, or restore it from a backup", left)
	return []outputFile{{path, about, content, privateMode}, {path + pki.StateSuffix, warning, state, privateMode}}, err
}

// writeResult writes result, to standard output if it has no path, and the other files.
func writeResult(cmd *cobra.Command, force bool, result outputFile, others ...outputFile) error {
	if result.path != "" {
		return writeFiles(cmd.OutOrStdout(), append(others, result), force)
	}
	if err := writeFiles(cmd.ErrOrStderr(), others, force); err != nil {
		return err
	}
	_, err := cmd.OutOrStdout().Write(result.content)
	return err
}

// writeFiles writes the files and lists them on report. Each appears whole or
// not at all, and none before all are safely on disk under temporary names.
func writeFiles(report io.Writer, files []outputFile, force bool) error {
	if err := checkPaths(files, force); err != nil {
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
			return writeError(file.path, err)
		}
	}
	for i, file := range files {
		if err := publish(staged[i], file.path, force); err != nil {
			if !force { // they are ours, and half a hierarchy is of no use
				for _, written := range files[:i] {
					os.Remove(written.path)
				}
			}
			return writeError(file.path, err)
		}
	}
	for _, file := range files {
		syncDirectory(filepath.Dir(file.path))
	}
	table := tabwriter.NewWriter(report, 0, 0, 2, ' ', 0)
	for _, file := range files {
		fmt.Fprintf(table, "%s\t%s\n", safetext.Line(file.path), safetext.Line(file.about))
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

// checkEarly refuses a file, if one is named, before minutes go into a new key or
// one of a key's few signatures is spent.
func checkEarly(path string, force bool) error {
	if path == "" {
		return nil
	}
	return cmp.Or(checkPaths([]outputFile{{path: path}}, force), checkWritable(path))
}

// checkWritable tries to make a file in the directory of path.
func checkWritable(path string) error {
	f, err := createBeside(path)
	if err != nil {
		return writeError(path, err)
	}
	return cmp.Or(f.Close(), os.Remove(f.Name()))
}

// createBeside makes a temporary file, which has mode 0600 from the start.
func createBeside(path string) (*os.File, error) {
	return os.CreateTemp(filepath.Dir(path), ".hybridtls-*")
}

func checkPaths(files []outputFile, force bool) error {
	seen := make(map[string]bool)
	for _, file := range files {
		if file.path == "" {
			return usageErrorf("the FILE has an empty name (%s)", file.about)
		}
		path, err := filepath.Abs(file.path)
		if err != nil {
			return err
		}
		if seen[path] {
			return usageErrorf("%s is named for two outputs", file.path)
		}
		seen[path] = true
		switch info, err := os.Lstat(path); {
		case err != nil: // absent, or a fault that writing will name
		case !info.Mode().IsRegular():
			return fmt.Errorf("%s exists and is not a regular file; nothing was written", file.path)
		case isState(path) && !seen[strings.TrimSuffix(path, pki.StateSuffix)]:
			return fmt.Errorf("%s is the state of a key, and is replaced only with that key; nothing was written", file.path)
		case !force:
			return fmt.Errorf("%s already exists; nothing was written (--force replaces it)", file.path)
		}
	}
	return nil
}

// isState reports whether path has the name of the state of a file that exists.
func isState(path string) bool {
	key, ok := strings.CutSuffix(path, pki.StateSuffix)
	_, err := os.Stat(key)
	return ok && err == nil
}

// writeError names the file that the user asked for, not the temporary one.
func writeError(path string, err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("writing %s: %w", path, err)
}

// stage writes the content beside its destination, and returns that file's name once it exists.
func stage(file outputFile) (string, error) {
	f, err := createBeside(file.path)
	if err != nil {
		return "", err
	}
	_, err = f.Write(file.content)
	if err == nil && file.mode != privateMode {
		err = f.Chmod(file.mode)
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
	claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, privateMode)
	if err != nil {
		return err
	}
	if err = cmp.Or(claim.Close(), os.Rename(staged, path)); err != nil {
		os.Remove(path)
	}
	return err
}
