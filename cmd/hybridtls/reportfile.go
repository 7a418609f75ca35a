package main

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
)

// checkReports finds out before a long run whether its results can be written, and
// changes nothing. A name may be empty, or "-" for stdout, which --json also uses.
func checkReports(names []string, asJSON bool, inputs []string) error {
	taken := map[string]bool{"-": asJSON}
	for _, name := range names {
		if name == "" {
			continue
		}
		if taken[filepath.Clean(name)] {
			return usageErrorf("two outputs would go to the same place, %s", name)
		}
		if taken[filepath.Clean(name)] = true; name == "-" {
			continue
		}
		if strings.HasPrefix(name, "--") {
			return usageErrorf("an output needs a FILE, not %s", name)
		}
		existing, err := os.Stat(name)
		for _, input := range inputs {
			if info, _ := os.Stat(input); err == nil && info != nil && os.SameFile(existing, info) {
				return usageErrorf("%s is an input, and would be overwritten", name)
			}
		}
		isNew := errors.Is(err, fs.ErrNotExist)
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
		file.Close()
		if isNew {
			os.Remove(name)
		}
	}
	return nil
}

// saveReport writes results in a format to the file of that name, to stdout for "-", or nowhere for "".
func saveReport[T any](stdout io.Writer, name string, format func(io.Writer, T) error, results T) error {
	switch name {
	case "":
		return nil
	case "-":
		return format(stdout, results)
	}
	var content bytes.Buffer
	if err := format(&content, results); err != nil {
		return err
	}
	return outfile.Replace(name, content.Bytes())
}
