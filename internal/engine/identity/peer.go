package identity

import (
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/report"
)

// Larger keys make one verification slow enough to be a weapon.
const maxRSABits = 8192

// ParsePeer parses the chain that a peer has sent.
func ParsePeer(s *settings.Settings, chain [][]byte) ([]*x509.Certificate, error) {
	certs := make([]*x509.Certificate, len(chain))
	for i, der := range chain {
		cert, err := Parse(s.Options.Set(), der)
		if err != nil {
			return nil, alert.Errorf(alert.DecodeError, "failed to parse the peer's certificate: %w", err)
		}
		if key, ok := cert.PublicKey.(*rsa.PublicKey); ok && key.N.BitLen() > maxRSABits {
			return nil, alert.Errorf(alert.BadCertificate, "the peer's chain has an RSA key of %d bits, over the limit of %d", key.N.BitLen(), maxRSABits)
		}
		certs[i] = cert
	}
	return certs, nil
}

// VerifyPeer returns the paths from the peer's certificates to a root that pass
// the revocation lists and the policy. It returns none, and no error, if the
// config does not ask for verification.
func VerifyPeer(s *settings.Settings, certs []*x509.Certificate) ([][]*x509.Certificate, error) {
	if !s.Verifies() {
		return nil, nil
	}
	crls, err := s.Options.CurrentCRLs()
	if err != nil {
		return nil, err
	}
	opts := certpath.VerifyOptions{Roots: s.Roots(), Intermediates: certs[1:], CurrentTime: s.Now(), CRLs: crls, RequireCRLs: s.Options.RequireCRLs}
	if s.IsClient {
		opts.DNSName = s.Host
	} else {
		opts.KeyUsages = clientUsage
	}
	chains, err := s.Options.Set().Verify(certs[0], opts)
	if err != nil {
		return nil, alert.Wrap(alertFor(err), &tls.CertificateVerificationError{UnverifiedCertificates: certs, Err: err})
	}
	return allowedByPolicy(s, chains)
}

var clientUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}

func alertFor(err error) tls.AlertError {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return alert.CertificateExpired
	}
	if _, ok := errors.AsType[certpath.RevokedError](err); ok {
		return alert.CertificateRevoked
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return alert.UnknownCA
	}
	return alert.BadCertificate
}

// allowedByPolicy keeps the caller's own checks from coming to rest on a classical chain.
func allowedByPolicy(s *settings.Settings, chains [][]*x509.Certificate) ([][]*x509.Certificate, error) {
	if s.Policy < settings.RequireAll {
		return chains, nil
	}
	chains = settings.Filter(chains, s.Options.Set().PostQuantumPath)
	if len(chains) == 0 {
		return nil, settings.RefuseAuthentication(report.PeerCertificate)
	}
	if s.Policy < settings.RequireCNSA2 {
		return chains, nil
	}
	chains = settings.Filter(chains, CNSA2Path)
	if len(chains) == 0 {
		return nil, settings.RefuseAuthentication(report.NotCNSA2)
	}
	return chains, nil
}

// Recheck takes chains that were verified elsewhere or earlier, and returns
// those that also pass our revocation lists and the policy. None is an error.
func Recheck(s *settings.Settings, certs []*x509.Certificate, chains [][]*x509.Certificate) ([][]*x509.Certificate, error) {
	if !s.Options.ChecksRevocation() {
		return allowedByPolicy(s, chains)
	}
	passing, err := VerifyPeer(s, certs)
	if err != nil {
		return nil, err
	}
	chains = settings.Filter(chains, func(chain []*x509.Certificate) bool {
		return slices.ContainsFunc(passing, func(other []*x509.Certificate) bool {
			return slices.EqualFunc(chain, other, (*x509.Certificate).Equal)
		})
	})
	if len(chains) == 0 {
		return nil, alert.Errorf(alert.BadCertificate, "none of the peer's verified chains passes the revocation lists")
	}
	return chains, nil
}

// StillValid returns those of a session's verified chains that would pass now.
func StillValid(s *settings.Settings, certs []*x509.Certificate, chains [][]*x509.Certificate) [][]*x509.Certificate {
	if s.IsClient && certs[0].VerifyHostname(s.Host) != nil {
		return nil
	}
	now := s.Now()
	var usages []x509.ExtKeyUsage
	if !s.IsClient {
		usages = clientUsage
	}
	outOfDate := func(cert *x509.Certificate) bool { return now.Before(cert.NotBefore) || now.After(cert.NotAfter) }
	chains = settings.Filter(chains, func(chain []*x509.Certificate) bool {
		return !slices.ContainsFunc(chain, outOfDate) && s.Options.Set().Trusts(s.Roots(), chain[len(chain)-1], now) &&
			certpath.CheckTrustSettings(s.Roots(), chain, usages...) == nil
	})
	if len(chains) == 0 {
		return nil
	}
	chains, _ = Recheck(s, certs, chains) // a full handshake will give the reason
	return chains
}

// AnyPostQuantum reports whether one of the verified chains is post-quantum.
func AnyPostQuantum(s *settings.Settings, chains [][]*x509.Certificate) bool {
	return slices.ContainsFunc(chains, s.Options.Set().PostQuantumPath)
}

// Reassess follows the loss of some of auth's chains, which may have been the post-quantum ones.
func Reassess(s *settings.Settings, auth *facts.Auth) {
	auth.PeerPostQuantum = auth.PeerPostQuantum && AnyPostQuantum(s, auth.Chains)
}

// AskCaller lets the config's VerifyPeerCertificate judge the peer, who may have sent nothing.
func AskCaller(s *settings.Settings, certs []*x509.Certificate, chains [][]*x509.Certificate) error {
	verify := s.Config.VerifyPeerCertificate
	if verify == nil {
		return nil
	}
	raw := make([][]byte, len(certs))
	for i, cert := range certs {
		raw[i] = slices.Clone(cert.Raw) // the parsed form is shared
	}
	return alert.Wrap(alert.BadCertificate, verify(raw, chains))
}

// CheckCRLs fails if, by the config's clock, the revocation lists would already
// turn away every peer of a CA.
func CheckCRLs(options *settings.Options, config *tls.Config) error {
	if !options.ChecksRevocation() {
		return nil
	}
	crls, err := options.CurrentCRLs()
	if err != nil {
		return err
	}
	if len(crls) == 0 {
		return errors.New("tls: revocation lists are required, and none was given")
	}
	now := time.Now
	if config.Time != nil {
		now = config.Time
	}
	return certpath.CheckCRLs(crls, now())
}
