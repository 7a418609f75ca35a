package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hybridtls/hybridtls/bench"
	"github.com/hybridtls/hybridtls/bench/render"
)

// benchOutput says where the results of bench go.
type benchOutput struct {
	asJSON, details bool
	csv, html       string
}

func (o *benchOutput) add(flags *pflag.FlagSet) {
	flags.BoolVar(&o.details, "details", false, "also print confidence intervals, bytes by message, headroom and primitives")
	flags.BoolVar(&o.asJSON, "json", false, "print JSON in place of the table")
	flags.StringVar(&o.csv, "csv", "", "write CSV to `FILE`, or with - in place of the table")
	flags.StringVar(&o.html, "html", "", "write a report with plots to `FILE`, or with - in place of the table")
}

// check finds out before a long run whether its results can be written, and changes nothing.
func (o *benchOutput) check(inputs []string) error {
	if o.csv != "" && filepath.Clean(o.csv) == filepath.Clean(o.html) || o.asJSON && (o.csv == "-" || o.html == "-") {
		return usageErrorf("two of --json, --csv and --html would go to the same place")
	}
	for _, name := range []string{o.csv, o.html} {
		if name == "" || name == "-" {
			continue
		}
		if strings.HasPrefix(name, "--") {
			return usageErrorf("--csv and --html need a FILE, not %s", name)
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

// write tries every output, so that one failure does not lose the results.
func (o *benchOutput) write(cmd *cobra.Command, results *bench.Results) error {
	stdout := cmd.OutOrStdout()
	save := func(name string, format func(io.Writer, *bench.Results) error) error {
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
		return replaceReport(name, content.Bytes())
	}
	err := errors.Join(save(o.csv, render.CSV), save(o.html, render.HTML))
	if !o.asJSON && o.csv != "-" && o.html != "-" {
		err = errors.Join(err, render.Table(stdout, results))
		if o.details {
			fmt.Fprintln(stdout)
			err = errors.Join(err, render.Details(stdout, results))
		}
		return err
	}
	for _, s := range results.Skipped {
		why := s.Reason
		if s.NeedsHook {
			why = `needs a build by "go tool hybridgo"`
		}
		printTable(cmd.ErrOrStderr(), [][]string{{fmt.Sprintf("skipped %v: %s", s.Case, why)}})
	}
	if o.asJSON {
		err = errors.Join(err, printJSON(stdout, results))
	}
	return err
}

// replaceReport keeps the old file unless the new one has been written whole.
func replaceReport(name string, content []byte) error {
	file := outputFile{path: name, content: content, mode: publicMode}
	if old, err := os.Stat(name); err == nil {
		if !old.Mode().IsRegular() { // a pipe or a device has nothing to keep
			return os.WriteFile(name, content, publicMode)
		}
		if file.path, err = filepath.EvalSymlinks(name); err != nil {
			return err
		}
		file.mode = old.Mode().Perm()
	}
	return writeFiles(io.Discard, []outputFile{file}, true)
}
