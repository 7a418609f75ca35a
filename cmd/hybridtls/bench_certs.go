package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/bench"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A repeatedFlag keeps every value of a flag whose declared type is a single string.
type repeatedFlag []string

func (*repeatedFlag) Type() string     { return "string" }
func (r *repeatedFlag) String() string { return strings.Join(*r, ",") }
func (r *repeatedFlag) Set(value string) error {
	*r = append(*r, value)
	return nil
}

func (f *benchFlags) addCertificates(cmd *cobra.Command, schemes []sig.Scheme) error {
	trust, err := f.password.readTrust(cmd, pki.TrustFiles{Roots: f.ca})
	switch {
	case err != nil:
		return err
	case f.remote.Addr != "":
		return f.addRemote(trust)
	}
	f.plan.AnnounceCAs = f.announce
	for i := range f.cert {
		cert, err := f.ownCertificate(i, trust.Pool, trust.CRLs)
		if err != nil {
			return err
		}
		f.plan.Certificates = append(f.plan.Certificates, cert)
	}
	if f.cert != nil {
		return nil
	}
	for _, scheme := range schemes {
		cert, err := bench.GenerateCertificate(scheme)
		if err != nil {
			return err
		}
		f.plan.Certificates = append(f.plan.Certificates, cert)
	}
	return nil
}

func (f *benchFlags) loadPair(i int) (tls.Certificate, error) {
	if f.key == nil {
		return f.password.loadKeyPair(f.cert[i], f.cert[i])
	}
	return f.password.loadKeyPair(f.cert[i], f.key[i])
}

func (f *benchFlags) addRemote(trust pki.Trust) error {
	f.remote.Roots, f.plan.Remote = trust.Pool, &f.remote
	if len(trust.CRLs) > 0 {
		f.remote.Options = append(f.remote.Options, tlsext.WithCRLs(trust.CRLs...))
	}
	if f.crlPartial {
		f.remote.Options = append(f.remote.Options, tlsext.WithPartialCRLs())
	}
	if f.announce {
		f.remote.Options = append(f.remote.Options, tlsext.WithAnnouncedCAs(slices.Concat(trust.Roots...)...))
	}
	if f.cert == nil {
		return nil
	}
	own, err := f.loadPair(0)
	f.remote.Client = &own
	return err
}

// ownCertificate returns the chain of the i-th --cert, under a name that no other has.
func (f *benchFlags) ownCertificate(i int, roots *x509.CertPool, crls []*x509.RevocationList) (*bench.Certificate, error) {
	own, err := f.loadPair(i)
	if err != nil {
		return nil, err
	}
	name := filepath.Base(f.cert[i])
	for j, other := range f.cert {
		if j != i && filepath.Base(other) == filepath.Base(f.cert[i]) {
			name = f.cert[i]
		}
	}
	cert, err := bench.UseCertificate(name, own, roots)
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown && roots == nil {
		return nil, fmt.Errorf("%w; give its root with --ca", err)
	}
	if err == nil && len(crls) > 0 {
		err = checkRevocation(&own, pki.VerifyOptions{Roots: roots, CRLs: crls, PartialCRLs: f.crlPartial})
	}
	return cert, err
}

// checkRevocation applies lists to a chain once, so that they add nothing to what is measured.
func checkRevocation(own *tls.Certificate, opts pki.VerifyOptions) error {
	for _, der := range own.Certificate[1:] {
		cert, err := pki.ParseCertificate(der)
		if err != nil {
			return err
		}
		opts.Intermediates = append(opts.Intermediates, cert)
	}
	_, err := pki.Verify(own.Leaf, opts)
	return err
}
