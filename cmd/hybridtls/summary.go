package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/summary"
)

func newSummaryCommand() *cobra.Command {
	var asJSON bool
	var require string
	cmd := &cobra.Command{
		Use:   "summary LOG...",
		Short: "Sum up logs of reports, and tell whom a stricter policy would refuse",
		Long: `Read the logs of "hybridtls serve" or "connect --listen", in either format, or the files of
HYBRIDTLS_REPORT. Print the share of handshakes that were post-quantum, and the classical
peers by reason. A LOG of - is stdin.`,
		Example: `  hybridtls summary tls.jsonl
  journalctl -u tunnel | hybridtls summary - --require kex`,
		Args: arguments("LOG..."),
		RunE: func(cmd *cobra.Command, logs []string) (err error) {
			if cmd.Flags().Changed("require") {
				if require, err = lookupName("requirement", require, []string{"kex", "all"}, func(name string) string { return name }); err != nil {
					return err
				}
			}
			var sum summary.Summary
			for _, name := range logs {
				if err := addLog(&sum, name, cmd.InOrStdin()); err != nil {
					return err
				}
			}
			if sum.Handshakes+sum.Failures == 0 {
				return errors.New("there is no report in " + strings.Join(logs, ", "))
			}
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), sum)
			} else {
				err = printSummary(cmd.OutOrStdout(), &sum)
			}
			if kex, all := readiness(&sum); err == nil && (require == "kex" && !kex || require == "all" && !all) {
				return errReported
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with every peer")
	cmd.Flags().StringVar(&require, "require", "", "fail unless the logs are ready for `POLICY`: kex or all")
	return cmd
}

func addLog(sum *summary.Summary, name string, log io.Reader) error {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		log = file
	}
	if err := sum.Add(log); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func readiness(sum *summary.Summary) (kex, all bool) {
	kex = sum.Handshakes > 0 && sum.KeyExchange.Ready()
	return kex, kex && sum.Authentication.Ready()
}

func printSummary(w io.Writer, sum *summary.Summary) error {
	rows := [][]string{{"handshakes", fmt.Sprintf("%d, and %d that failed", sum.Handshakes, sum.Failures)}}
	if sum.DamagedLines > 0 {
		rows = append(rows, []string{"damaged lines", fmt.Sprint(sum.DamagedLines, ", which are not counted")})
	}
	add := func(label string, share summary.Share) {
		perMille := 1000 * share.PostQuantum / max(1, sum.Handshakes) // rounded down, so that 100% means all
		rows = append(rows, []string{label, fmt.Sprintf("%d post-quantum (%.1f%%)", share.PostQuantum, float64(perMille)/10)})
		for _, cause := range share.Causes() {
			rows = append(rows, []string{"", fmt.Sprintf("%d %s: %s", cause.Handshakes, cause.Reason, cause.Reason.Explain())})
			const busiest = 10
			for _, peer := range cause.Peers[:min(busiest, len(cause.Peers))] {
				rows = append(rows, []string{"", fmt.Sprintf("  %d with %s", share.Classical[cause.Reason][peer], peer)})
			}
			if more := len(cause.Peers) - busiest; more > 0 {
				rows = append(rows, []string{"", fmt.Sprintf("  and %d more, which --json lists", more)})
			}
		}
	}
	add("key exchange", sum.KeyExchange)
	add("authentication", sum.Authentication)
	answers := map[bool]string{true: "yes: it would have refused none of these handshakes", false: "not yet"}
	kex, all := readiness(sum)
	return printTable(w, append(rows, []string{"require kex?", answers[kex]}, []string{"require all?", answers[all]}))
}
