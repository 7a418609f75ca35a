package main

import (
	"errors"
	"fmt"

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

func (o *benchOutput) check(inputs []string) error {
	return checkReports([]string{o.csv, o.html}, o.asJSON, inputs)
}

// write tries every output, so that one failure does not lose the results.
func (o *benchOutput) write(cmd *cobra.Command, results *bench.Results) error {
	stdout := cmd.OutOrStdout()
	err := errors.Join(saveReport(stdout, o.csv, render.CSV, results), saveReport(stdout, o.html, render.HTML, results))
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
