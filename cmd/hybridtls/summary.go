package main

import (
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/summary"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/rules"
	"github.com/hybridtls/hybridtls/report"
)

type summaryFlags struct {
	require, config, chain, since string
	exclude                       []string
	asJSON                        bool
}

func newSummaryCommand() *cobra.Command {
	var f summaryFlags
	cmd := &cobra.Command{
		Use:   "summary LOG...",
		Short: "Sum up logs of reports, and tell whom a stricter policy would refuse",
		Long: `Read the logs of "hybridtls serve" or "connect --listen", in either format, or those that
HYBRIDTLS_REPORT or a file of rules names. They may be compressed with gzip, or wrapped by
Docker, Kubernetes or journald. A LOG of - is stdin.

Print the share of handshakes that were post-quantum, the failures, and who would be refused.
The status is 0 only if everything was read, and the answer to each question that you ask is yes.`,
		Example: `  hybridtls summary tls.jsonl*
  hybridtls summary tls.jsonl --config new-rules.toml --since 168h --exclude 192.0.2.7
  journalctl -u tunnel | hybridtls summary - --require kex`,
		Args: arguments("LOG..."),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.asJSON, "json", false, "print JSON, with every peer")
	flags.StringVar(&f.require, "require", "", "ask whom `POLICY` would refuse: kex, all or cnsa2")
	flags.StringVar(&f.config, "config", "", "ask whom this `FILE` of rules would refuse")
	flags.StringVar(&f.chain, "chain", "", "ask which clients lack an algorithm of the server's chain in this `FILE`")
	flags.StringVar(&f.since, "since", "", "leave out what is before `T`: a time in RFC 3339, a day in UTC, or an age such as 24h")
	flags.StringSliceVar(&f.exclude, "exclude", nil, "leave out the peers in this `CIDR`, or at this address; may be repeated")
	return cmd
}

func (f *summaryFlags) run(cmd *cobra.Command, logs []string) (err error) {
	var sum summary.Summary
	if err := f.narrow(cmd, &sum); err != nil {
		return err
	}
	if sum.Trials, err = f.trials(cmd); err != nil {
		return err
	}
	asked := len(sum.Trials) > 0
	if !asked {
		sum.Trials = []*summary.Trial{
			summary.Enforce("require kex", judge.RequireKeyExchange, nil, time.Now()), summary.Enforce("require all", judge.RequireAll, nil, time.Now()),
		}
	}
	for _, name := range logs {
		if err := addLog(&sum, name, cmd.InOrStdin()); err != nil {
			return err
		}
	}
	if sum.Finish(); f.asJSON {
		err = printJSON(cmd.OutOrStdout(), sum)
	} else {
		err = printTable(cmd.OutOrStdout(), summaryRows(&sum, asked))
	}
	switch {
	case err != nil:
		return err
	case len(sum.Gaps) > 0:
		return fmt.Errorf("cannot tell for all handshakes: %s", strings.Join(sum.Gaps, "; "))
	case asked && slices.ContainsFunc(sum.Trials, func(t *summary.Trial) bool { return t.Answer != summary.Yes }):
		return errReported
	}
	return nil
}

func (f *summaryFlags) narrow(cmd *cobra.Command, sum *summary.Summary) error {
	for _, text := range f.exclude {
		prefix, err := netip.ParsePrefix(text)
		if address, notOne := netip.ParseAddr(text); notOne == nil {
			prefix, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		if err != nil {
			return usageErrorf("--exclude %q is neither an address nor a range such as 10.0.0.0/8", text)
		}
		sum.Exclude = append(sum.Exclude, prefix)
	}
	if !cmd.Flags().Changed("since") {
		return nil
	}
	if age, err := time.ParseDuration(f.since); err == nil && age > 0 {
		sum.Since = time.Now().Add(-age)
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if since, err := time.Parse(layout, f.since); err == nil {
			sum.Since = since
			return nil
		}
	}
	return usageErrorf("--since %q is not a time such as 2030-06-30T12:00:00Z, a day such as 2030-06-30, or an age such as 24h", f.since)
}

func (f *summaryFlags) trials(cmd *cobra.Command) (trials []*summary.Trial, err error) {
	var question []string
	var floor judge.Policy
	var file *rules.File
	if cmd.Flags().Changed("require") {
		if floor, err = lookupRequirement(f.require); err != nil {
			return nil, err
		}
		question = append(question, strings.Replace(judge.PolicyNames[floor], "-", " ", 1))
	}
	if cmd.Flags().Changed("config") {
		if file, err = rules.Read(f.config); err != nil {
			return nil, usageError{err}
		}
		question = append(question, "enforce "+f.config)
	}
	if question != nil {
		trials = append(trials, summary.Enforce(strings.Join(question, " and "), floor, file, time.Now()))
	}
	if !cmd.Flags().Changed("chain") {
		return trials, nil
	}
	chain, _, err := new(passwordFile).readChain(f.chain)
	if err != nil {
		return nil, err
	}
	trial, err := summary.Present("all know the algorithms of "+f.chain, chain)
	return append(trials, trial), err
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
	sum.Add(name, log)
	return nil
}

func summaryRows(sum *summary.Summary, withPeers bool) [][]string {
	rows := [][]string{{"handshakes", fmt.Sprintf("%d, and %d that failed", sum.Handshakes, sum.Failures)}}
	rows = append(rows, tallyRows(sum.Failed, func(err string) string { return "failed: " + err })...)
	if sum.LeftOut > 0 {
		rows = append(rows, []string{"left out", fmt.Sprint(sum.LeftOut)})
	}
	explain := func(reason report.Reason) string { return fmt.Sprintf("%s: %s", reason, summary.Explain(reason)) }
	for i, share := range []summary.Share{sum.KeyExchange, sum.Authentication} {
		perMille := 1000 * share.PostQuantum / max(1, sum.Handshakes) // rounded down, so that 100% means all
		label := []string{"key exchange", "authentication"}[i]
		rows = append(rows, []string{label, fmt.Sprintf("%d post-quantum (%.1f%%)", share.PostQuantum, float64(perMille)/10)})
		rows = append(rows, tallyRows(share.Classical, explain)...)
	}
	for _, trial := range sum.Trials {
		answer := "cannot tell"
		switch {
		case trial.Answer == summary.Yes:
			answer = "yes: it would have refused none of these handshakes"
		case trial.Answer == summary.No:
			answer = "not yet"
		case len(trial.Unknown) > 0:
			answer += ": some would be refused unless they can do better than the log shows"
		}
		if rows = append(rows, []string{trial.Question + "?", answer}); !withPeers {
			continue
		}
		for i, byRule := range []map[string]summary.Tally[report.Reason]{trial.Refused, trial.Unknown} {
			for _, rule := range slices.Sorted(maps.Keys(byRule)) {
				lead := []string{"would be refused", "may be refused"}[i]
				if rule != "" {
					lead += fmt.Sprintf(" by the rule %q", rule)
				}
				rows = append(rows, tallyRows(byRule[rule], func(reason report.Reason) string { return lead + ", " + explain(reason) })...)
			}
		}
	}
	return rows
}

// tallyRows lists the commonest causes, each with its busiest peers.
func tallyRows[K ~string](tally summary.Tally[K], describe func(K) string) (rows [][]string) {
	const most = 10
	add := func(format string, args ...any) { rows = append(rows, []string{"", fmt.Sprintf(format, args...)}) }
	causes := tally.Causes()
	for _, cause := range causes[:min(most, len(causes))] {
		add("%d %s", cause.Handshakes, describe(cause.Cause))
		for _, peer := range cause.Peers[:min(most, len(cause.Peers))] {
			add("  %d with %s", tally[cause.Cause][peer], peer)
		}
		if more := len(cause.Peers) - most; more > 0 {
			add("  and %d more, which --json lists", more)
		}
	}
	if more := len(causes) - most; more > 0 {
		add("and %d more causes, which --json lists", more)
	}
	return rows
}
