package main

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/outfile"
	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/record"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
)

type certNewFlags struct {
	dir, scheme, leafScheme string
	lifetime                lifetimeFlags
	caDays                  int
	password                passwordFile
	force                   bool
	hierarchy               pki.HierarchyOptions
}

func newCertNewCommand() *cobra.Command {
	var f certNewFlags
	cmd := &cobra.Command{
		Use:   "new [HOST...]",
		Short: "Make a root, a server certificate and a client certificate",
		Long: `Make a private CA with a server and a client certificate, each as NAME.pem and NAME.key.
Peers trust root.pem. server.pem and client.pem are whole chains, ready to serve.
Without hosts, the server is localhost, 127.0.0.1 and ::1, or else the first domain of --permit.`,
		Example: `  hybridtls cert new
  hybridtls cert new api.example.com 10.0.0.7 --dir certs --intermediate --scheme mldsa65`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.dir, "dir", ".", "`DIRECTORY` to write to, made if need be")
	flags.StringVar(&f.scheme, "scheme", "falcon512", "signature `SCHEME` of the keys")
	flags.StringVar(&f.leafScheme, "leaf-scheme", "", "another `SCHEME` for the server's and client's keys")
	flags.StringSliceVar(&f.hierarchy.Hosts, "host", nil, "`HOSTS` of the server, the same as arguments")
	flags.StringVar(&f.hierarchy.ClientName, "client", "client", "the client's `NAME`: a host, an email address or a URI")
	flags.StringVar(&f.hierarchy.Name, "name", "", "`TEXT` that begins the CAs' names (default hybridtls and a random tag)")
	flags.BoolVar(&f.hierarchy.Intermediate, "intermediate", false, "put an intermediate CA under the root")
	f.lifetime.add(cmd, "of the server's and client's certificates (default 365)")
	addPermitFlag(cmd, &f.hierarchy.Permit)
	addCRLURLFlag(cmd, &f.hierarchy.CRLURLs)
	flags.IntVar(&f.caDays, "ca-days", 3650, "lifetime of the CAs")
	f.password.addFlag(cmd, "with which to encrypt the CAs' keys")
	addForceFlag(cmd, &f.force)
	return cmd
}

func (f *certNewFlags) options(cmd *cobra.Command, hosts []string) (opts pki.HierarchyOptions, err error) {
	opts = f.hierarchy
	opts.Hosts = append(hosts, opts.Hosts...)
	if _, err := parseNames(append(opts.Hosts, opts.ClientName)...); err != nil {
		return opts, err
	}
	if opts.Scheme, err = lookupScheme(f.scheme); err != nil {
		return opts, err
	}
	if f.leafScheme != "" {
		if opts.LeafScheme, err = lookupScheme(f.leafScheme); err != nil {
			return opts, err
		}
	}
	if sig.CAOnly(opts.LeafScheme) {
		return opts, usageErrorf("%s is for CAs only, and cannot be the --leaf-scheme", opts.LeafScheme.Name())
	}
	if !cmd.Flags().Changed("client") {
		opts.ClientName = "" // the default depends on --permit
	}
	if err := checkPermit(opts.Permit); err != nil {
		return opts, err
	}
	if opts.Validity, err = f.lifetime.get(cmd); err != nil {
		return opts, err
	}
	opts.CAValidity, err = validity("ca-days", f.caDays)
	return opts, err
}

// checkOutputs is outfile.CheckEarly for a hierarchy, whose directory need not exist yet.
func (f *certNewFlags) checkOutputs(intermediate bool) error {
	var files []outfile.File
	for _, name := range []string{"root", "intermediate", "server", "client"} {
		if base := filepath.Join(f.dir, name); intermediate || name != "intermediate" {
			files = append(files, outfile.File{Path: base + ".pem"}, outfile.File{Path: base + ".key", Kind: outfile.NewCA})
		}
	}
	first := files[0].Path // or the first directory that is to be made
	for parent := filepath.Dir(first); parent != first; first, parent = parent, filepath.Dir(parent) {
		if _, err := os.Stat(parent); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return cmp.Or(outfile.CheckPaths(files, f.force), outfile.CheckWritable(first))
}

func (f *certNewFlags) run(cmd *cobra.Command, hosts []string) error {
	opts, err := f.options(cmd, hosts)
	if err != nil {
		return err
	}
	if opts.Validity > opts.CAValidity {
		return usageErrorf("the leaves are to last %.5g days, but the CA lasts only %d; raise --ca-days", opts.Validity.Hours()/24, f.caDays)
	}
	password, err := f.password.read()
	if err != nil {
		return err
	}
	if err := f.checkOutputs(opts.Intermediate); err != nil {
		return err
	}
	opts.Scheme = showingProgress(cmd.ErrOrStderr(), opts.Scheme)
	h, err := pki.NewHierarchy(opts)
	if err != nil {
		return err
	}
	var files []outfile.File
	for _, member := range []struct {
		name     string
		pair     *tls.Certificate
		password []byte
	}{
		{"root", &h.Root, password},
		{"intermediate", h.Intermediate, password},
		{"server", &h.Server, nil},
		{"client", &h.Client, nil},
	} {
		if member.pair == nil {
			continue
		}
		base := filepath.Join(f.dir, member.name)
		key, err := keyFiles(base+".key", member.pair.PrivateKey, member.password)
		if err != nil {
			return err
		}
		about := fmt.Sprintf("%s, %s, until %s", member.pair.Leaf.Subject.CommonName,
			keyName(member.pair.Leaf.PublicKey), until(member.pair.Leaf.NotAfter))
		files = append(files, outfile.Public(base+".pem", about, pki.EncodeCertificates(member.pair.Certificate...)))
		if member.pair.Leaf.IsCA { // before the key, which must never be there without it
			files = append(files, outfile.File{Path: base + ".key" + record.Suffix, About: recordAbout, Content: firstRecord(h, member.pair, opts), Kind: outfile.Record})
		}
		key[0].Kind = outfile.NewCA
		files = append(files, key...)
	}
	if err := os.MkdirAll(cmp.Or(f.dir, "."), 0o777); err != nil {
		return err
	}
	if err := writeFiles(cmd.OutOrStdout(), files, f.force); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), verifiers(h.Root.Leaf, h.Server.Leaf))
	noticeUnoffered(cmd, h.Server.Leaf)
	return nil
}

// firstRecord returns the record of one of the CAs of a new hierarchy.
func firstRecord(h *pki.Hierarchy, issuer *tls.Certificate, opts pki.HierarchyOptions) []byte {
	var certs []*x509.Certificate
	for _, member := range []*tls.Certificate{&h.Root, h.Intermediate, &h.Server, &h.Client} {
		if member != nil && bytes.Equal(member.Leaf.RawIssuer, issuer.Leaf.RawSubject) {
			certs = append(certs, member.Leaf)
		}
	}
	return record.New(issuer, certs, func(cert *x509.Certificate) time.Duration {
		if cert.IsCA {
			return opts.CAValidity
		}
		return cmp.Or(opts.Validity, ca.DefaultLifetime(false))
	})
}

// verifiers says in one line which peers can verify the schemes of a root and a leaf.
func verifiers(certs ...*x509.Certificate) string {
	var clauses []string
	for _, cert := range certs {
		name, who := keyName(cert.PublicKey), "any TLS 1.3 stack"
		switch {
		case strings.Contains(name, "falcon"):
			who = "hybridtls and OpenSSL's OQS provider only"
		case strings.HasPrefix(name, "mldsa") && strings.Contains(name, "_"):
			who = "hybridtls and Bouncy Castle"
		case strings.HasPrefix(name, "mldsa"):
			who = "hybridtls, OpenSSL 3.5 and Go 1.27"
		case strings.HasPrefix(name, "slhdsa"):
			who = "hybridtls and OpenSSL 3.5"
		case strings.HasPrefix(name, "hashslhdsa"):
			who = "hybridtls and others that follow all of RFC 9909"
		case strings.HasPrefix(name, "xmss"):
			who = "hybridtls and others that follow RFC 9802"
		case name == "ed448":
			who = "hybridtls and OpenSSL"
		case name == "ed25519" || name == "ecdsa_secp521r1_sha512":
			who = "hybridtls, OpenSSL and Go"
		}
		clauses = append(clauses, name+" can be verified by "+who)
	}
	return strings.Join(slices.Compact(clauses), "; ")
}
