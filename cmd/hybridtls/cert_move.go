package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/lockedfile"
	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/pki/record"
)

func newCertMoveCommand() *cobra.Command {
	var onlyCopy bool
	cmd := &cobra.Command{
		Use:   "move KEY FOLDER",
		Short: "Move an XMSS key, with its state and its record",
		Long: `Move a stateful key, its state and its record into a folder. A state that gets there
in any other way looks like a copy, and refuses to sign.`,
		Example: "  hybridtls cert move root.key /media/vault",
		Args:    arguments("KEY", "FOLDER"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return moveKey(cmd, args[0], args[1], onlyCopy)
		},
	}
	cmd.Flags().BoolVar(&onlyCopy, "only-copy", false, "take a state that looks like a copy; if another has signed or ever signs, certificates can be forged")
	return cmd
}

func moveKey(cmd *cobra.Command, key, folder string, onlyCopy bool) error {
	key, err := filepath.EvalSymlinks(key)
	if err != nil {
		return err
	}
	if _, err := os.Stat(key + format.StateSuffix); err != nil {
		return fmt.Errorf("%s has no state beside it; a key that needs none can be moved like any file, together with its record: %w", key, err)
	}
	moved := filepath.Join(folder, filepath.Base(key))
	if sameFile(filepath.Dir(key), folder) {
		if !onlyCopy {
			return usageErrorf("%s is already in %s", key, folder)
		}
		return format.BindState(key, true)
	}
	// Commands that sign hold this lock, and take it before that of the state.
	lock, err := lockedfile.OpenFile(key+record.Suffix, os.O_RDWR, 0)
	var entries []byte
	if err == nil {
		defer lock.Close()
		entries, err = io.ReadAll(lock)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	content, err := os.ReadFile(key)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	var files []outfile.File
	add := func(suffix, about string, content []byte) {
		file := outfile.Private(moved+suffix, about, content)
		file.Like, _ = os.Stat(key + suffix)
		files = append(files, file)
	}
	var report bytes.Buffer // a failure to print must not stop the move halfway
	err = format.MoveState(key, moved, onlyCopy, func(state []byte) error {
		if entries != nil {
			add(record.Suffix, recordAbout, entries)
		}
		add("", "private key", content)
		add(format.StateSuffix, "the key's state, which now signs only here", state)
		return outfile.Write(&report, files, false)
	})
	if err != nil {
		return err
	}
	err = errors.Join(os.Remove(key+format.StateSuffix), os.Remove(key))
	if lock != nil {
		lock.Close() // Windows removes no open file
		err = errors.Join(err, os.Remove(key+record.Suffix))
	}
	_, printErr := report.WriteTo(cmd.OutOrStdout())
	return cmp.Or(err, printErr)
}
