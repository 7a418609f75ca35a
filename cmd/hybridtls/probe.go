package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/probe"
	"github.com/hybridtls/hybridtls/probe/render"
	"github.com/hybridtls/hybridtls/tlsext"
)

type probeFlags struct {
	probe.Options
	probeOutput
	ca, hosts         []string
	require, baseline string
	cert, key, proxy  string
	password          passwordFile
	concurrency       int
}

func newProbeCommand() *cobra.Command {
	f := new(probeFlags)
	cmd := &cobra.Command{
		Use:   "probe TARGET...",
		Short: "Find out whether servers are post-quantum, and if not, why",
		Long: `List each server's versions, groups, signature schemes and chains, and try hellos that are
large or split. A target is HOST:PORT, or a URL whose scheme is https, tls, quic, smtp, imap,
pop3, ldap, postgres or mysql.

The verdict judges the key exchange alone: post-quantum, classical, intolerant (small hellos
pass and large ones do not), unreachable or inconclusive. The status is 0 only if every
verdict is post-quantum, at each address. With --require, every chain must also be trusted,
and an ordinary client must get that level. With --baseline and no --require, a server that is in the
baseline fails only if it became weaker or is inconclusive.`,
		Example: `  hybridtls probe example.com:443 smtp://mail.example.com
  hybridtls probe db.example:8443 --ca root.pem --require all --enforced
  hybridtls probe --hosts hosts.txt --html audit.html --json >today.jsonl
  hybridtls probe --hosts hosts.txt --baseline today.jsonl`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	f.probeOutput.add(flags)
	flags.StringArrayVar(&f.hosts, "hosts", nil, "`FILE` with one target on each line, or CSV, or nmap's XML; - is stdin")
	flags.StringVar(&f.require, "require", "", "`LEVEL` that an ordinary client must get, with every chain trusted: kex, all or cnsa2")
	flags.BoolVar(&f.Enforced, "enforced", false, "also require that clients below that level are refused")
	flags.StringVar(&f.cert, "cert", "", "client certificate in `FILE`, which must get in, or with --enforced be refused if it is below that level")
	flags.StringVar(&f.key, "key", "", "`FILE` with its key, unless that is in the same file")
	f.password.addFlag(cmd, "of that key")
	addProxyFlag(cmd, &f.proxy)
	flags.BoolVar(&f.Thorough, "thorough", false, "send MySQL every hello, although it blocks an address after about four such probes")
	flags.StringVar(&f.baseline, "baseline", "", "compare with the --json output in `FILE`")
	flags.BoolVar(&f.QUIC, "quic", false, "probe HOST:PORT and https targets over QUIC")
	flags.StringArrayVar(&f.ca, "ca", nil, "`FILE` of trusted roots and any revocation lists, in place of the system's")
	addPartialFlag(cmd, &f.PartialCRLs)
	flags.StringVar(&f.ServerName, "servername", "", "`NAME` to ask for, in place of HOST")
	flags.StringSliceVar(&f.ALPN, "alpn", nil, "application `PROTOCOLS` (default h3 on QUIC)")
	flags.IntVar(&f.concurrency, "concurrency", 8, "how many hosts to probe at once")
	flags.Float64Var(&f.Rate, "rate", 0, "open at most `N` connections a second, to all hosts together")
	addTimeoutFlag(cmd, &f.Timeout)
	return cmd
}

func (f *probeFlags) check(cmd *cobra.Command, targets []string) (err error) {
	if len(targets) == 0 && len(f.hosts) == 0 {
		return usageErrorf("missing the argument TARGET, or --hosts")
	}
	for _, target := range targets {
		if err := probe.CheckTarget(target); err != nil {
			return usageError{err}
		}
	}
	if f.concurrency < 1 {
		return usageErrorf("--concurrency must be at least 1, not %d", f.concurrency)
	}
	if cmd.Flags().Changed("rate") && (f.Rate <= 0 || math.IsNaN(f.Rate)) {
		return usageErrorf("--rate must be above zero, not %v", f.Rate)
	}
	if cmd.Flags().Changed("require") || f.Enforced || cmd.Flags().Changed("cert") {
		if !cmd.Flags().Changed("require") {
			f.require = "kex"
		}
		policy, err := lookupRequirement(f.require)
		if f.Require = tlsext.Policy(policy); err != nil {
			return err
		}
	}
	if f.key != "" && f.cert == "" {
		return usageErrorf("--key needs --cert")
	}
	if f.Proxy, err = parseProxyFlag(cmd, f.proxy, f.QUIC); err != nil {
		return err
	}
	if err := checkPositive("timeout", f.Timeout); err != nil {
		return err
	}
	return checkReports(f.files(), f.asJSON, slices.Concat(f.hosts, f.ca, []string{f.baseline, f.cert, f.key}))
}

// readAtMost reads a file, or stdin for "-".
func readAtMost(cmd *cobra.Command, name string, limit int64) ([]byte, error) {
	in := cmd.InOrStdin()
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	data, err := io.ReadAll(io.LimitReader(in, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", name, limit)
	}
	return data, err
}

// readHosts reports each bad line, and counts them.
func (f *probeFlags) readHosts(cmd *cobra.Command) (targets []string, bad int, err error) {
	for _, name := range f.hosts {
		list, err := readAtMost(cmd, name, probe.MaxHosts)
		if err != nil {
			return nil, 0, err
		}
		listed, badLines := probe.ParseHosts(list)
		for _, err := range badLines {
			fmt.Fprintln(cmd.ErrOrStderr(), safetext.Line(fmt.Sprintf("hybridtls: %s: %v", name, err)))
			if !errors.Is(err, probe.ErrNotTLS) {
				bad++
			}
		}
		targets = append(targets, listed...)
	}
	return targets, bad, nil
}

func (f *probeFlags) readBaseline(cmd *cobra.Command) (*probe.Baseline, error) {
	if !cmd.Flags().Changed("baseline") {
		return nil, nil
	}
	data, err := readAtMost(cmd, f.baseline, probe.MaxBaseline)
	if err != nil {
		return nil, err
	}
	baseline, err := probe.ParseBaseline(data)
	if err != nil {
		return nil, fmt.Errorf("the baseline %s: %w", f.baseline, err)
	}
	return baseline, nil
}

func (f *probeFlags) run(cmd *cobra.Command, targets []string) (err error) {
	if err := f.check(cmd, targets); err != nil {
		return err
	}
	if f.Roots, f.CRLs, err = loadTrust(f.ca); err != nil {
		return err
	}
	if cmd.Flags().Changed("cert") {
		pair, err := f.password.loadKeyPair(f.cert, cmp.Or(f.key, f.cert))
		if f.Certificate = &pair; err != nil {
			return err
		}
	}
	baseline, err := f.readBaseline(cmd)
	if err != nil {
		return err
	}
	listed, badLines, err := f.readHosts(cmd)
	if err != nil {
		return err
	}
	if targets = append(targets, listed...); len(targets) == 0 {
		return errors.New("--hosts has no target")
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if f.writesAFile() { // Ctrl-C also ends the reader of a pipe, and that must not cost the file
		signal.Ignore(syscall.SIGPIPE)
	}

	failed := badLines > 0
	results, err := f.probeAll(ctx, cmd, targets, func(r *probe.Result) {
		weaker := baseline != nil && baseline.Compare(r)
		isNew := baseline == nil || !baseline.Has(*r) // and so it cannot pass for being no weaker
		falls := (isNew || f.Require != tlsext.Prefer) && !r.Met
		if falls && r.Verdict == probe.PostQuantum { // which does not explain it
			fmt.Fprintln(cmd.ErrOrStderr(), safetext.Line(fmt.Sprintf("%s fails --require %s: %s", r.Host, f.require, strings.Join(r.Unmet, "; "))))
		}
		failed = failed || weaker || falls || r.Verdict == probe.Inconclusive
	})
	err = errors.Join(err, f.save(cmd, render.Audit{Results: results, Skipped: badLines + len(targets) - len(results)}))
	if len(results) < len(targets) {
		return errors.Join(err, fmt.Errorf("interrupted after %d of %d hosts", len(results), len(targets)))
	}
	if baseline != nil {
		for _, host := range baseline.Missing(results) {
			fmt.Fprintln(cmd.ErrOrStderr(), "note:", safetext.Line(host), "is in the baseline, and was not probed")
		}
	}
	if err == nil && failed {
		return errReported
	}
	return err
}

// probeAll prints results in the order of the targets, as soon as that allows.
// If ctx ends early, it prints and returns those that were finished.
func (f *probeFlags) probeAll(ctx context.Context, cmd *cobra.Command, targets []string, judge func(*probe.Result)) (results []probe.Result, err error) {
	waiting, next, finished := make(map[int]*probe.Result), 0, 0
	release := func() {
		if r := waiting[next]; r != nil {
			err = cmp.Or(err, f.print(cmd.OutOrStdout(), r, len(results) > 0))
			results = append(results, *r)
		}
		delete(waiting, next)
		next++
	}
	stderr := cmd.ErrOrStderr()
	bar := newProgressBar(stderr, "hosts", len(targets), 0)
	bar.RenderBlank()
	probe.All(ctx, targets, f.Options, f.concurrency, func(i int, result probe.Result) {
		if ctx.Err() != nil {
			return
		}
		bar.Clear()
		judge(&result)
		for waiting[i] = &result; waiting[next] != nil; {
			release()
		}
		finished++
		bar.Set(finished)
		if len(targets) > 1 && !isTerminal(stderr) {
			fmt.Fprintf(stderr, "probed %d of %d\n", finished, len(targets))
		}
	})
	bar.Clear()
	for len(waiting) > 0 {
		release()
	}
	return results, err
}
