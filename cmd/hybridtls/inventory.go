package main

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/inventory"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/safetext"
)

type inventoryFlags struct {
	require, csv      string
	processes, asJSON bool
}

func newInventoryCommand() *cobra.Command {
	var f inventoryFlags
	cmd := &cobra.Command{
		Use:   "inventory [PATH...]",
		Short: "Find Go programs, and tell what each enforces and needs next",
		Long: `Find the Go binaries in some folders, or the Go programs that are running. Nothing that is
found is run. With neither a PATH nor --processes, search the current folder.

The status is 1 if anything could not be read. With --require it is also 1 unless each program
is rebuilt, holds every peer to that policy, and has no library with a TLS of its own.`,
		Example: `  hybridtls inventory /usr/local/bin /opt
  sudo hybridtls inventory --processes --require kex --csv fleet.csv`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.processes, "processes", false, "list the running programs, with the policy of each (Linux)")
	flags.StringVar(&f.require, "require", "", "fail unless each program enforces `POLICY`: kex, all or cnsa2")
	flags.BoolVar(&f.asJSON, "json", false, "print one line of JSON for each program")
	flags.StringVar(&f.csv, "csv", "", "write CSV to `FILE`, or with - in place of the table")
	return cmd
}

func (f *inventoryFlags) run(cmd *cobra.Command, paths []string) (err error) {
	var required judge.Policy
	if cmd.Flags().Changed("require") {
		if required, err = lookupRequirement(f.require); err != nil {
			return err
		}
	}
	if err := checkReports([]string{f.csv}, f.asJSON, paths); err != nil {
		return err
	}
	var programs []inventory.Program
	if f.processes {
		programs = slices.Collect(inventory.Processes())
	} else if len(paths) == 0 {
		paths = []string{"."}
	}
	for _, path := range paths {
		programs = slices.AppendSeq(programs, inventory.Walk(path))
	}
	failed := false
	for i := range programs {
		p := &programs[i]
		p.Judge(required)
		failed = failed || p.CannotTell != "" || p.Met != nil && !*p.Met
	}
	stdout := cmd.OutOrStdout()
	switch {
	case f.asJSON:
		for _, p := range programs {
			err = cmp.Or(err, printJSON(stdout, p))
		}
	case f.csv != "-" && len(programs) > 0:
		err = printTable(stdout, inventoryRows(programs))
	}
	switch err = errors.Join(err, saveReport(stdout, f.csv, inventoryCSV, programs)); {
	case err != nil:
		return err
	case len(programs) == 0 && required > judge.Prefer:
		return errors.New("cannot tell, because no Go program was found")
	case len(programs) == 0:
		fmt.Fprintln(cmd.ErrOrStderr(), "No Go program was found.")
	case failed:
		return errReported
	}
	return nil
}

func inventoryRows(programs []inventory.Program) [][]string {
	rows := [][]string{{"PROGRAM", "GO", "HYBRID", "ENGINE", "FLOOR", "POLICY", "OTHER TLS", "NEXT STEP"}}
	for _, p := range programs {
		row := []string{p.Path, p.GoVersion, "", p.Engine, p.MinimumPolicy, p.Policy, strings.Join(p.OtherTLS, " "), p.NextStep}
		if p.PID != 0 {
			row[0] += fmt.Sprintf(" [%d]", p.PID)
		}
		if p.GoVersion != "" {
			row[2] = yesNo(p.HybridByDefault)
		}
		for i := range row {
			row[i] = cmp.Or(row[i], "-")
		}
		rows = append(rows, row)
	}
	return rows
}

func inventoryCSV(w io.Writer, programs []inventory.Program) error {
	records := [][]string{strings.Fields("path pid go_version hybrid_by_default engine rebuilt minimum_policy policy other_tls required met next_step")}
	for _, p := range programs {
		var pid, hybrid, rebuilt, met string
		if p.PID != 0 {
			pid = fmt.Sprint(p.PID)
		}
		if p.GoVersion != "" {
			hybrid, rebuilt = fmt.Sprint(p.HybridByDefault), fmt.Sprint(p.Rebuilt)
		}
		if p.Met != nil {
			met = fmt.Sprint(*p.Met)
		}
		records = append(records, []string{
			p.Path, pid, p.GoVersion, hybrid, p.Engine, rebuilt, p.MinimumPolicy, p.Policy, strings.Join(p.OtherTLS, " "), p.Required, met, p.NextStep,
		})
	}
	for _, record := range records {
		for i := range record {
			record[i] = safetext.Cell(record[i])
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}
