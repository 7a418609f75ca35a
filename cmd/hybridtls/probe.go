package main

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/probe"
)

type probeFlags struct {
	probe.Options
	ca          []string
	concurrency int
	asJSON      bool
}

func newProbeCommand() *cobra.Command {
	f := new(probeFlags)
	cmd := &cobra.Command{
		Use:   "probe HOST:PORT...",
		Short: "Find out whether servers are post-quantum, and if not, why",
		Long: `Try each group and signature scheme on each server, and hellos that are large or split.

The verdict judges the key exchange alone: post-quantum, classical, intolerant (a small
hello passes and a large one does not) or unreachable. The status is 0 only if every
verdict is post-quantum. An untrusted certificate is a finding, not a failure.`,
		Example: `  hybridtls probe example.com:443
  hybridtls probe --quic example.com:443
  xargs hybridtls probe --json <hosts.txt | jq 'select(.verdict != "post-quantum")'`,
		Args: arguments("HOST:PORT..."),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.QUIC, "quic", false, "probe over QUIC")
	flags.BoolVar(&f.asJSON, "json", false, "print one JSON object for each host, one to a line")
	flags.StringArrayVar(&f.ca, "ca", nil, "`FILE` of trusted roots and any revocation lists, in place of the system's")
	flags.StringVar(&f.ServerName, "servername", "", "`NAME` to ask for, in place of HOST")
	flags.StringSliceVar(&f.ALPN, "alpn", nil, "application `PROTOCOLS` (default h3 on QUIC)")
	flags.IntVar(&f.concurrency, "concurrency", 8, "how many hosts to probe at once")
	addTimeoutFlag(cmd, &f.Timeout)
	return cmd
}

func (f *probeFlags) run(cmd *cobra.Command, hosts []string) (err error) {
	for _, host := range hosts {
		if err := checkAddress(host); err != nil {
			return err
		}
	}
	if f.concurrency < 1 {
		return usageErrorf("--concurrency must be at least 1, not %d", f.concurrency)
	}
	if err := checkPositive("timeout", f.Timeout); err != nil {
		return err
	}
	if f.Roots, f.CRLs, err = loadTrust(f.ca); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
	defer stop()

	// Results are printed in the order of the arguments, as soon as that allows.
	results, finished, printed := make([]*probe.Result, len(hosts)), 0, 0
	stderr := cmd.ErrOrStderr()
	bar := newProgressBar(stderr, "hosts", len(hosts), 0)
	bar.RenderBlank()
	probe.All(ctx, hosts, f.Options, f.concurrency, func(i int, result probe.Result) {
		if ctx.Err() != nil {
			return
		}
		bar.Clear()
		results[i] = &result
		for ; printed < len(hosts) && results[printed] != nil; printed++ {
			if printErr := f.print(cmd.OutOrStdout(), results[printed], printed > 0); printErr != nil {
				err = printErr
			}
		}
		if result.Verdict != probe.PostQuantum && err == nil {
			err = errReported
		}
		finished++
		bar.Set(finished)
		if len(hosts) > 1 && !isTerminal(stderr) {
			fmt.Fprintf(stderr, "probed %d of %d\n", finished, len(hosts))
		}
	})
	bar.Clear()
	if ctx.Err() != nil {
		return fmt.Errorf("interrupted after %d of %d hosts", printed, len(hosts))
	}
	return err
}

func (f *probeFlags) print(w io.Writer, r *probe.Result, separate bool) error {
	if f.asJSON {
		return printJSON(w, r)
	}
	var rows [][]string
	if separate {
		rows = append(rows, nil)
	}
	add := func(label string, values ...string) {
		if text := strings.Join(values, ", "); strings.Trim(text, ", ") != "" {
			rows = append(rows, []string{label, text})
		}
	}
	add("host", r.Host+" over "+strings.ToUpper(r.Transport))
	add("verdict", string(r.Verdict)+". "+r.Summary)
	add("next step", r.NextStep)
	add("chooses", r.Version, r.Group, r.Signature)
	add("groups", r.Groups...)
	add("signatures", r.Signatures...)
	for _, c := range r.Chain {
		add("certificate", fmt.Sprintf("%s: %s key, signed with %s, %d bytes", c.Subject, c.Key, c.Signature, c.Bytes))
	}
	for _, finding := range r.Findings {
		add("finding", finding)
	}
	if n := len(r.Untested); n > 0 && r.Verdict == probe.Intolerant {
		add("untested", fmt.Sprintf("%d algorithms, which need a hello that gets through", n))
	} else if n > 0 {
		add("untested", fmt.Sprintf("%d algorithms, which need a build by go tool hybridgo", n))
	}
	return printTable(w, rows)
}
