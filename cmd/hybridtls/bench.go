package main

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hybridtls/hybridtls/bench"
	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/catalog"
	"github.com/hybridtls/hybridtls/kex"
	"github.com/hybridtls/hybridtls/kex/mceliece"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
)

type benchFlags struct {
	mcEliece                         mcElieceFlag
	plan                             bench.Plan
	transports, groups, certs, modes []string
	cert, key                        repeatedFlag
	ca, suites                       []string
	password                         passwordFile
	remote                           bench.Remote
	link                             linkFlags
	output                           benchOutput
	announce, crlPartial             bool
	from                             string
	maxRoundTrips, maxBytes          int
}

func newBenchCommand() *cobra.Command {
	f := new(benchFlags)
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure the bytes and latency of handshakes on an emulated network",
		Long: `Run real handshakes over an emulated link, with a real TCP stack and with QUIC, and
report bytes, round trips, latency and CPU time for each group and certificate, and
the bulk rate of each cipher suite.

--rtt alone is a link with no loss, jitter or bandwidth cap. Otherwise the link's flags
change a profile, which is broadband unless named:

` + describeProfiles() + `
The status is 1 if a --max flag is exceeded, if every handshake of a row failed, or if
a row of a transport that you named could not be run.`,
		Example: `  hybridtls bench
  hybridtls bench --groups X25519MLKEM768 --certs falcon512,mldsa65 --rtt 100ms --loss 0%,2%,5% --html report.html
  hybridtls bench --cert chain.pem --key server.key --ca root.pem --transport tcp --max-round-trips 2
  hybridtls bench --connect example.com:443 --transport tcp`,
		Args: arguments(),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.transports, "transport", []string{"tcp", "quic"}, "`NAMES` of transports")
	flags.StringSliceVar(&f.groups, "groups", []string{"X25519MLKEM768", "X25519Kyber768Draft00", "SecP384r1MLKEM1024"},
		"key-exchange `NAMES` (see hybridtls list), or all, which leaves out the research groups")
	flags.StringSliceVar(&f.suites, "suites", nil, "cipher suite `NAMES`, or all, with rows and a bulk rate for each")
	flags.StringSliceVar(&f.certs, "certs", []string{"ecdsa", "falcon512", "mldsa44", "mldsa65"}, "`NAMES` of signature schemes for generated chains, or all")
	flags.Var(&f.cert, "cert", "`FILE` with your own server's chain, and a row for each if repeated; with --connect, the client's")
	flags.Var(&f.key, "key", "`FILE` with the key of each --cert in turn, unless those hold their keys")
	f.password.addFlag(cmd, "of an encrypted --key")
	flags.StringArrayVar(&f.ca, "ca", nil, "`FILE` of trusted roots and any revocation lists, in place of the system's")
	addPartialFlag(cmd, &f.crlPartial)
	flags.StringSliceVar(&f.modes, "modes", []string{"full"}, "`KINDS` of handshake: full, resumed, mutual")
	flags.IntVar(&f.plan.HelloSize, "hello-size", 0, "pad the client's hello on QUIC to `BYTES`")
	flags.BoolVar(&f.announce, "announce-ca", false, "announce the CAs of each chain, so that their certificates are left out")
	flags.IntVarP(&f.plan.Handshakes, "handshakes", "n", 50, "handshakes for each row")
	flags.BoolVar(&f.plan.NoBaseline, "no-baseline", false, "leave out the rows of crypto/tls and of a classical handshake")
	flags.DurationVar(&f.plan.Timeout, "timeout", 0, "limit on each connection (default 10s, and more on slow links)")
	f.link.add(flags)
	flags.Uint64Var(&f.plan.Seed, "seed", 1, "decides which packets are lost and delayed")
	flags.StringVar(&f.remote.Addr, "connect", "", "measure the real server at `HOST:PORT` instead")
	flags.StringVar(&f.remote.ServerName, "servername", "", "`NAME` to ask that server for, in place of HOST")
	flags.StringSliceVar(&f.remote.ALPN, "alpn", nil, "`PROTOCOLS` to offer that server (default http/1.1, or h3 on QUIC)")
	f.mcEliece.addForClient(cmd)
	flags.IntVar(&f.maxRoundTrips, "max-round-trips", 0, "fail if a handshake needs more than `N`, with TCP's own and those of the client's chain")
	flags.IntVar(&f.maxBytes, "max-bytes", 0, "fail if a handshake sends and receives more than `N` in all")
	f.output.add(flags)
	flags.StringVar(&f.from, "from", "", "measure nothing, and show the stored --json results in `FILE`")
	return cmd
}

func (f *benchFlags) run(cmd *cobra.Command, _ []string) error {
	if err := f.check(cmd.Flags()); err != nil {
		return err
	}
	if f.from == "" {
		if err := f.makePlan(cmd); err != nil {
			return err
		}
	}
	if err := f.output.check(slices.Concat([]string{f.from, f.password.name}, f.cert, f.key, f.ca)); err != nil {
		return err
	}
	results, err := f.results(cmd)
	if results == nil {
		return err
	}
	if err := f.output.write(cmd, results); err != nil {
		return err
	}
	if err != nil {
		return fmt.Errorf("interrupted after %d rows", len(results.Rows))
	}
	return f.judge(cmd, results)
}

func (f *benchFlags) results(cmd *cobra.Command) (*bench.Results, error) {
	if f.from != "" {
		file, err := os.Open(f.from)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return bench.ReadResults(file)
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The total comes with the first step, once Run has left out what it cannot measure.
	bar := newProgressBar(cmd.ErrOrStderr(), "handshakes", 0, 100*time.Millisecond)
	defer bar.Clear()
	f.plan.Progress = func(done, total int) {
		if bar.GetMax() != total {
			bar.ChangeMax(total)
		}
		bar.Set(done)
	}
	return bench.Run(ctx, f.plan)
}

// check refuses values and combinations of flags that could not be honoured.
func (f *benchFlags) check(flags *pflag.FlagSet) (err error) {
	shown := []string{"from", "json", "csv", "html", "details", "max-round-trips", "max-bytes"}
	notRemote := append([]string{"certs", "seed", "max-round-trips"}, linkFlagNames...)
	flags.Visit(func(flag *pflag.Flag) {
		name, value := flag.Name, flag.Value.String()
		list, isList := flag.Value.(pflag.SliceValue)
		switch {
		case err != nil:
		case value == "" || isList && (len(list.GetSlice()) == 0 || slices.Contains(list.GetSlice(), "")):
			err = usageErrorf("--%s has an empty value", name)
		case slices.Contains([]string{"handshakes", "timeout", "max-round-trips", "max-bytes", "mtu", "hello-size"}, name) && (value == "0" || value == "0s" || value[0] == '-'):
			err = usageErrorf("--%s must be above zero, not %s", name, value)
		case f.from != "" && !slices.Contains(shown, name):
			err = usageErrorf("--from measures nothing, so it does not go with --%s", name)
		case f.remote.Addr != "" && slices.Contains(notRemote, name):
			err = usageErrorf("--%s is for the emulated link, and does not go with --connect", name)
		case f.remote.Addr == "" && (name == "servername" || name == "alpn" || name == "mceliece-key"):
			err = usageErrorf("--%s needs --connect", name)
		case f.cert == nil && (name == "key" || name == "password-file" || name == "ca" && f.remote.Addr == ""):
			err = usageErrorf("--%s needs --cert", name)
		case f.cert != nil && name == "certs":
			err = usageErrorf("give --certs or --cert, not both")
		case name == "key" && len(f.key) != len(f.cert):
			err = usageErrorf("give one --key for each --cert, or none")
		case name == "cert" && len(f.cert) > 1 && f.remote.Addr != "":
			err = usageErrorf("--connect takes one --cert, the client's")
		case name == "announce-ca" && f.announce && f.remote.Addr != "" && f.ca == nil:
			err = usageErrorf("with --connect, --announce-ca needs --ca")
		}
	})
	return err
}

// lookupWords resolves a list of a few fixed words.
func lookupWords[T ~string](flag string, names []string, choices ...T) ([]T, error) {
	nameOf := func(word T) string { return string(word) }
	return lookupAll(flag, names, func(name string) (T, error) { return lookupName("--"+flag, name, choices, nameOf) }, nameOf)
}

// expandAll puts the names of all in the place of the word "all".
func expandAll[T any](names []string, all []T, nameOf func(T) string) (expanded []string) {
	for _, name := range names {
		if !strings.EqualFold(name, "all") {
			expanded = append(expanded, name)
			continue
		}
		for _, value := range all {
			expanded = append(expanded, nameOf(value))
		}
	}
	return expanded
}

var shortSchemes = map[string]func() sig.Scheme{
	"ecdsa": sig.ECDSAP256, "p256": sig.ECDSAP256, "ecdsap256": sig.ECDSAP256,
	"p384": sig.ECDSAP384, "ecdsap384": sig.ECDSAP384,
	"p521": sig.ECDSAP521, "ecdsap521": sig.ECDSAP521,
	"rsa": sig.RSAPSS256, "rsapss": sig.RSAPSS256,
}

func lookupShortScheme(name string) (sig.Scheme, error) {
	if scheme, ok := shortSchemes[skeleton(name)]; ok {
		return scheme(), nil
	}
	return lookupScheme(name)
}

func (f *benchFlags) makePlan(cmd *cobra.Command) (err error) {
	p := &f.plan
	if p.Transports, err = lookupWords("transport", f.transports, bench.TCP, bench.QUIC); err != nil {
		return err
	}
	if p.Modes, err = lookupWords("modes", f.modes, bench.Full, bench.Resumed, bench.Mutual); err != nil {
		return err
	}
	if !cmd.Flags().Changed("groups") && (f.cert != nil || f.remote.Addr != "") {
		f.groups = f.groups[:1]
		if f.mcEliece.files != nil {
			f.groups = []string{mceliece.GroupName}
		}
	}
	if p.Groups, err = lookupAll("groups", expandAll(f.groups, kex.All(), hybrid.Group.String), lookupGroup, hybrid.Group.String); err != nil {
		return err
	}
	if p.Suites, err = lookupAll("suites", expandAll(f.suites, catalog.Suites(), ciphers.Suite.String), lookupSuite, ciphers.Suite.String); err != nil {
		return err
	}
	if err := f.supplyMcEliece(); err != nil {
		return err
	}
	schemes, err := lookupAll("certs", expandAll(f.certs, pki.Builtin().Schemes(), sig.Scheme.Name), lookupShortScheme, sig.Scheme.Name)
	if err != nil {
		return err
	}
	if f.remote.Addr != "" {
		err = checkAddress(f.remote.Addr)
		if !cmd.Flags().Changed("transport") {
			p.Transports = p.Transports[:1] // most servers have no QUIC, and each try would time out
		}
	} else {
		p.Networks, err = f.link.networks(cmd.Flags())
	}
	if err != nil {
		return err
	}
	if err := f.addCertificates(cmd, schemes); err != nil {
		return err
	}
	if err := p.Validate(); err != nil {
		return usageError{err}
	}
	warnIfBroken(cmd.ErrOrStderr(), p.Groups)
	return nil
}

// judge prints each reason for status 1. Baseline rows give none.
func (f *benchFlags) judge(cmd *cobra.Command, results *bench.Results) (err error) {
	fail := func(c bench.Case, format string, args ...any) {
		printTable(cmd.ErrOrStderr(), [][]string{{fmt.Sprintf("hybridtls: %v: ", c) + fmt.Sprintf(format, args...)}})
		err = errReported
	}
	for _, r := range results.Rows {
		if r.Baseline {
			continue
		}
		if r.Failures == r.Handshakes {
			fail(r.Case, "all %d handshakes failed", r.Failures)
			continue
		}
		if f.maxRoundTrips > 0 && (r.TotalRoundTrips() > f.maxRoundTrips || r.RoundTrips == 0) {
			fail(r.Case, "%d round trips, and --max-round-trips is %d", r.TotalRoundTrips(), f.maxRoundTrips)
		}
		if total := r.BytesSent + r.BytesReceived; f.maxBytes > 0 && total > f.maxBytes {
			fail(r.Case, "%d bytes, and --max-bytes is %d", total, f.maxBytes)
		}
	}
	// A check must not pass on rows that were never measured.
	required := cmd.Flags().Changed("transport") || f.maxRoundTrips > 0 || f.maxBytes > 0
	for _, s := range results.Skipped {
		if required && !s.Baseline {
			fail(s.Case, "not measured: %s", s.Reason)
		}
	}
	return err
}
