package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/daemon"
	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/tunnel"
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/catalog"
	"github.com/hybridtls/hybridtls/internal/dial"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
	"github.com/hybridtls/hybridtls/internal/reload"
	"github.com/hybridtls/hybridtls/internal/rules"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// groupAliases are other people's names for our groups.
var groupAliases = map[string]string{
	"secp256r1": "P-256", "prime256v1": "P-256", "p256": "P-256",
	"secp384r1": "P-384", "p384": "P-384",
	"secp521r1": "P-521", "p521": "P-521",
	"x25519_kyber768": "X25519Kyber768Draft00", "p256_kyber768": "SecP256r1Kyber768Draft00",
}

func lookupGroup(name string) (hybrid.Group, error) {
	if known, ok := groupAliases[strings.ToLower(name)]; ok {
		name = known
	}
	return lookupName("group", name, catalog.Named(), hybrid.Group.String)
}

func lookupSuite(name string) (ciphers.Suite, error) {
	return lookupName("cipher suite", name, catalog.Suites(), ciphers.Suite.String)
}

// lookupAll resolves a list of names, each of which may stand once.
func lookupAll[T any](flag string, names []string, lookup func(string) (T, error), nameOf func(T) string) (values []T, err error) {
	for _, name := range names {
		value, err := lookup(name)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(values, func(old T) bool { return nameOf(old) == nameOf(value) }) {
			return nil, usageErrorf("--%s names %q twice", flag, name)
		}
		values = append(values, value)
	}
	return values, nil
}

// warnIfBroken prints the one warning that SIKE calls for.
func warnIfBroken(stderr io.Writer, groups []hybrid.Group) {
	if slices.ContainsFunc(groups, func(g hybrid.Group) bool { return g.Class == hybrid.Broken }) {
		fmt.Fprintln(stderr, "warning: SIKE is broken. Its hybrids are as strong as X448 or X25519 alone, and are not post-quantum.")
	}
}

// checkAddress refuses anything but a host, which may be empty, and a port.
func checkAddress(addr string) error {
	if parsed, err := tunnel.ParseAddress(addr); err != nil || parsed.Network != "tcp" {
		return usageErrorf("%q is not HOST:PORT", addr)
	}
	return nil
}

func addTimeoutFlag(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().DurationVar(timeout, "timeout", 10*time.Second, "limit on each handshake")
}

func addPartialFlag(cmd *cobra.Command, partial *bool) {
	cmd.Flags().BoolVar(partial, "crl-partial", false, "let a certificate pass that none of the revocation lists covers")
}

func checkPositive(flag string, d time.Duration) error {
	if d <= 0 {
		return usageErrorf("--%s must be above zero, not %v", flag, d)
	}
	return nil
}

// loadTrust returns a nil pool, for the system's roots, if there are no files.
func loadTrust(files []string) (*x509.CertPool, []*x509.RevocationList, error) {
	trust, err := pki.Builtin().ReadTrust(pki.TrustFiles{Roots: files, Purpose: x509.ExtKeyUsageServerAuth})
	return trust.Pool, trust.CRLs, err
}

// tlsFlags are what serve and connect have in common.
type tlsFlags struct {
	certs, keys           []string
	groups, schemes, alpn []string
	suites                []string
	password              passwordFile
	mcEliece              mcElieceFlag
	require, config       string
	quic                  bool
	timeout, drain        time.Duration
	crls, anchors         []string
	crlAll, crlPartial    bool
	announce, bareFIN     bool
}

func (f *tlsFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.certs, "cert", nil, "`FILE` with our certificate chain")
	flags.StringArrayVar(&f.keys, "key", nil, "`FILE` with the key of that --cert, unless it is in the same file")
	f.password.addFlag(cmd, "of an encrypted --key or a PKCS #12 file")
	flags.StringArrayVar(&f.crls, "crl", nil, "`FILE` of revocation lists for the peer's chain; may be repeated")
	flags.BoolVar(&f.crlAll, "crl-all", false, "make it an error to have no revocation list at all")
	addPartialFlag(cmd, &f.crlPartial)
	cmd.MarkFlagsMutuallyExclusive("crl-all", "crl-partial")
	flags.StringSliceVar(&f.groups, "groups", nil, "key-exchange `NAMES`, most preferred first (see hybridtls list)")
	flags.StringSliceVar(&f.schemes, "schemes", nil, "signature scheme `NAMES`, most preferred first")
	flags.StringSliceVar(&f.suites, "suites", nil, "cipher suite `NAMES` for TLS 1.3, most preferred first")
	flags.StringSliceVar(&f.alpn, "alpn", nil, "application `PROTOCOLS`")
	flags.StringVar(&f.require, "require", "", "`POLICY` for each peer: kex for a post-quantum key exchange, all for authentication too, or cnsa2 for only the algorithms of CNSA 2.0")
	flags.StringVar(&f.config, "config", "", "`FILE` of rules that choose a policy for each peer, like that of HYBRIDTLS_CONFIG")
	flags.BoolVar(&f.announce, "announce-ca", false, "tell the peer of the CAs in our files of roots, so that it can leave their certificates out")
	flags.StringSliceVar(&f.anchors, "trust-anchor", nil, "name the `IDS` of our roots to the peer, so that it sends a chain under one; a client's travel in the clear")
	flags.BoolVar(&f.bareFIN, "allow-bare-fin", false, "take a FIN without close_notify for a clean end, although anyone on the path can forge that")
	flags.DurationVar(&f.drain, "drain", 30*time.Second, "how long a listener waits for open connections after SIGTERM")
	addTimeoutFlag(cmd, &f.timeout)
}

// lookupRequirement returns the policy that a value of --require names.
func lookupRequirement(name string) (judge.Policy, error) {
	return lookupName("--require", name, []judge.Policy{judge.RequireKeyExchange, judge.RequireAll, judge.RequireCNSA2}, func(p judge.Policy) string {
		return strings.TrimPrefix(judge.PolicyNames[p], "require-")
	})
}

// options checks the flags, and returns those that are tlsext's.
func (f *tlsFlags) options(cmd *cobra.Command) (options []tlsext.Option, err error) {
	if len(f.keys) > 0 && len(f.keys) != len(f.certs) {
		return nil, usageErrorf("there are %d --cert and %d --key flags; give them in pairs", len(f.certs), len(f.keys))
	}
	if err := checkPositive("timeout", f.timeout); err != nil {
		return nil, err
	}
	for _, flag := range []string{"groups", "schemes", "suites", "alpn"} {
		if list, _ := cmd.Flags().GetStringSlice(flag); cmd.Flags().Changed(flag) && (len(list) == 0 || slices.Contains(list, "")) {
			return nil, usageErrorf("--%s has an empty name", flag)
		}
	}
	if cmd.Flags().Changed("require") {
		policy, err := lookupRequirement(f.require)
		if err != nil {
			return nil, err
		}
		options = append(options, tlsext.WithPolicy(tlsext.Policy(policy)))
	}
	if _, err := anchor.ParseIDs(f.anchors); err != nil {
		return nil, usageErrorf("--trust-anchor: %w", err)
	} else if len(f.anchors) > 0 {
		options = append(options, tlsext.WithTrustAnchors(f.anchors...))
	}
	schemes, err := lookupAll("schemes", f.schemes, lookupScheme, sig.Scheme.Name)
	if err != nil {
		return nil, err
	}
	if schemes != nil {
		options = append(options, tlsext.WithSchemes(schemes...))
	}
	suites, err := lookupAll("suites", f.suites, lookupSuite, ciphers.Suite.String)
	if err != nil {
		return nil, err
	}
	if suites != nil {
		options = append(options, tlsext.WithSuites(suites...))
	}
	groups, err := lookupAll("groups", f.groups, lookupGroup, hybrid.Group.String)
	if err != nil {
		return nil, err
	}
	if groups, err = f.mcEliece.apply(groups); err != nil {
		return nil, err
	}
	if groups != nil {
		options = append(options, tlsext.WithGroups(groups...))
	}
	warnIfBroken(cmd.ErrOrStderr(), groups)
	return options, nil
}

// source returns what both sides have in common, given the files of the peer's roots.
func (f *tlsFlags) source(cmd *cobra.Command, roots []string) (*daemon.Source, error) {
	if f.announce && roots == nil {
		return nil, usageErrorf("--announce-ca needs a file of roots, in --ca or --client-ca")
	}
	options, err := f.options(cmd)
	if err != nil {
		return nil, err
	}
	books, err := f.rules(cmd)
	for _, book := range books {
		options = append(options, book.AddTo)
	}
	return &daemon.Source{
		Rules: books,
		QUIC:  f.quic, Template: &tls.Config{NextProtos: f.alpn}, Options: options,
		Pairs: f.pairs(), RootFiles: roots, CRLFiles: f.crls, RequireCRLs: f.crlAll, PartialCRLs: f.crlPartial,
		AnnounceCAs: f.announce, Password: f.password.read, Warn: warner(cmd),
	}, err
}

// rules imposes the environment, and returns its rules and those of --config.
func (f *tlsFlags) rules(cmd *cobra.Command) (books []*rules.Book, err error) {
	environment.TellBy(func(level rules.Level, text string) {
		if level >= rules.Warning {
			warner(cmd)(errors.New(text))
		}
	})
	if _, err := environment.Load(); err != nil {
		return nil, usageErrorf("%w", err)
	}
	if book := environment.Rules(); book != nil {
		books = append(books, book)
	}
	if cmd.Flags().Changed("config") {
		book, err := environment.OpenRules(cmd.Context(), f.config)
		if err != nil {
			return nil, usageErrorf("--config: %w", err)
		}
		books = append(books, book)
	}
	return slices.Compact(books), nil
}

func (f *tlsFlags) pairs() (pairs []reload.Pair) {
	for i, certFile := range f.certs {
		keyFile := certFile
		if len(f.keys) > 0 {
			keyFile = f.keys[i]
		}
		pairs = append(pairs, reload.Pair{Name: certFile, Files: []string{certFile, keyFile}, Load: func() (tls.Certificate, error) {
			return f.password.loadKeyPair(certFile, keyFile)
		}})
	}
	return pairs
}

func addProxyFlag(cmd *cobra.Command, text *string) {
	cmd.Flags().StringVar(text, "proxy", "", "go through the proxy at this `URL`: http://HOST:PORT for CONNECT, or socks5://HOST:PORT")
}

// parseProxyFlag returns nil if there is none.
func parseProxyFlag(cmd *cobra.Command, text string, overQUIC bool) (*url.URL, error) {
	if !cmd.Flags().Changed("proxy") {
		return nil, nil
	}
	if overQUIC {
		return nil, usageErrorf("--quic cannot go through --proxy")
	}
	via, err := dial.ParseProxy(text)
	if err != nil {
		return nil, usageErrorf("--proxy: %v", err)
	}
	return via, nil
}
