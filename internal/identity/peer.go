package identity

import (
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/hybridtls/hybridtls/internal/alert"
	"github.com/hybridtls/hybridtls/internal/outcome"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/report"
)

// Larger keys make one verification slow enough to be a weapon.
const maxRSABits = 8192

// VerifyPeer parses the peer's chain, which may be empty, checks it as far as
// the config asks, and records it in o.
func VerifyPeer(o *outcome.Outcome, chain [][]byte) error {
	certs := make([]*x509.Certificate, len(chain))
	for i, der := range chain {
		cert, err := Parse(o.Set(), der)
		if err != nil {
			return alert.Errorf(alert.DecodeError, "failed to parse the peer's certificate: %w", err)
		}
		if key, ok := cert.PublicKey.(*rsa.PublicKey); ok && key.N.BitLen() > maxRSABits {
			return alert.Errorf(alert.BadCertificate, "the peer's chain has an RSA key of %d bits, over the limit of %d", key.N.BitLen(), maxRSABits)
		}
		certs[i] = cert
	}
	if len(certs) > 0 {
		if err := VerifyChain(o, certs); err != nil {
			return err
		}
		if certs[0].PublicKey == nil {
			return alert.Errorf(alert.UnsupportedCert, "the peer's certificate has a key of an unknown algorithm")
		}
		o.Peer = certs
	}
	verify := o.Config.VerifyPeerCertificate
	if verify == nil {
		return nil
	}
	raw := make([][]byte, len(chain))
	for i, der := range chain {
		raw[i] = slices.Clone(der)
	}
	return alert.Wrap(alert.BadCertificate, verify(raw, o.Chains))
}

// VerifyChain finds the paths from the peer's certificates to a root, if the config asks for that.
func VerifyChain(o *outcome.Outcome, certs []*x509.Certificate) error {
	if !o.Verifies() {
		return nil
	}
	chains, err := o.Set().Verify(certs[0], verifyOptions(&o.Settings, certs))
	if err != nil {
		return alert.Wrap(alertFor(err), &tls.CertificateVerificationError{UnverifiedCertificates: certs, Err: err})
	}
	if o.Policy == settings.RequireAll {
		// The caller's own checks must not come to rest on a classical chain.
		if chains = settings.Filter(chains, postQuantumPath(o.Set())); len(chains) == 0 {
			return o.Refuse(report.PeerCertificate)
		}
	}
	o.Chains = chains
	return nil
}

var clientUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}

func verifyOptions(s *settings.Settings, certs []*x509.Certificate) pki.VerifyOptions {
	opts := pki.VerifyOptions{Intermediates: certs[1:], CurrentTime: s.Now(), CRLs: s.CRLs}
	if s.IsClient {
		opts.Roots, opts.DNSName = s.Config.RootCAs, s.Host
	} else {
		opts.Roots, opts.KeyUsages = s.Config.ClientCAs, clientUsage
	}
	return opts
}

func alertFor(err error) tls.AlertError {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return alert.CertificateExpired
	}
	if _, ok := errors.AsType[pki.RevokedError](err); ok {
		return alert.CertificateRevoked
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return alert.UnknownCA
	}
	return alert.BadCertificate
}

// postQuantumPath returns a test for verified chains. It passes over the root's
// own signature, on which nothing depends.
func postQuantumPath(set *pki.Set) func([]*x509.Certificate) bool {
	return func(chain []*x509.Certificate) bool {
		for _, cert := range chain[:len(chain)-1] {
			if _, postQuantum := set.SignedWith(cert); !postQuantum {
				return false
			}
		}
		return true
	}
}

// PostQuantumPath reports whether one of the verified chains is post-quantum in every link.
func PostQuantumPath(set *pki.Set, chains [][]*x509.Certificate) bool {
	return slices.ContainsFunc(chains, postQuantumPath(set))
}

// StillValid reports whether the identities stored with a session would pass
// under s now. It drops from auth the chains that would not.
func StillValid(s *settings.Settings, auth *outcome.Auth) bool {
	peerScheme, ownScheme := auth.ClientScheme, auth.ServerScheme
	if s.IsClient {
		peerScheme, ownScheme = ownScheme, peerScheme
	}
	switch {
	case ownScheme != 0 && settings.FindScheme(s.SigningSchemes(), ownScheme) == nil:
		return false
	case len(auth.Peer) == 0:
		if s.NeedsCertificate() {
			return false
		}
	case !s.ExpectsCertificate() || settings.FindScheme(s.PeerSchemes, peerScheme) == nil || !chainStillValid(s, auth):
		return false
	}
	switch s.Policy {
	case settings.RequireAll:
		return auth.Weakness(s.IsClient) == ""
	case settings.RequireKeyExchange:
		return !auth.ClassicalPast
	}
	return true
}

func chainStillValid(s *settings.Settings, auth *outcome.Auth) bool {
	now, leaf := s.Now(), auth.Peer[0]
	outOfDate := func(cert *x509.Certificate) bool { return now.Before(cert.NotBefore) || now.After(cert.NotAfter) }
	if !s.Verifies() {
		auth.Chains, auth.PeerPostQuantum = nil, false
		return !now.After(leaf.NotAfter)
	}
	opts := verifyOptions(s, auth.Peer)
	auth.Chains = settings.Filter(auth.Chains, func(chain []*x509.Certificate) bool {
		return !slices.ContainsFunc(chain, outOfDate) && s.Set().Trusts(opts.Roots, chain[len(chain)-1], now)
	})
	if len(auth.Chains) == 0 || s.IsClient && leaf.VerifyHostname(s.Host) != nil {
		return false
	}
	if len(s.CRLs) > 0 {
		var err error
		if auth.Chains, err = s.Set().Verify(leaf, opts); err != nil {
			return false
		}
	}
	if s.Policy == settings.RequireAll {
		auth.Chains = settings.Filter(auth.Chains, postQuantumPath(s.Set()))
	}
	auth.PeerPostQuantum = auth.PeerPostQuantum && PostQuantumPath(s.Set(), auth.Chains)
	return true
}
