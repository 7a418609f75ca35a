package identity

import (
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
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

// Judge returns the verdict on f under the settings' policy and their trust of this moment.
// Its error is the one for the connection, with an alert.
func Judge(s *settings.Settings, f judge.Facts) judge.Verdict {
	if len(f.Certificates) == 0 && s.Options.Allow == nil { // which spares the sources of lists a call
		f.Peer = judge.None
		return withAlert(judge.Judge(&f, s.Policy, nil), nil)
	}
	trust, err := s.Trust()
	if err != nil {
		return judge.Verdict{Err: err}
	}
	if f.Fresh { // whoever runs the handshake may have a config that differs from ours in this
		trust.Skip = len(f.Paths) == 0
	}
	f.Fresh = f.Fresh && (trust.Roots == s.Roots() || s.Options.Files == nil)
	verdict := withAlert(judge.Judge(&f, s.Policy, &trust), f.Certificates)
	if fault, ok := verdict.Err.(*alert.Error); ok && s.IsClient && s.Options.CoarseAlerts && (fault.Alert == alert.UnknownCA || fault.Alert == alert.CertificateExpired) {
		fault.Alert = alert.BadCertificate
	}
	return verdict
}

// Confirm returns the verdict on a handshake whose peer has no chain, or one that [Judge] has passed.
func Confirm(s *settings.Settings, f judge.Facts) judge.Verdict {
	if len(f.Certificates) == 0 {
		return Judge(s, f)
	}
	return withAlert(judge.Judge(&f, s.Policy, nil), nil)
}

func withAlert(v judge.Verdict, sent []*x509.Certificate) judge.Verdict {
	switch refusal, isRefusal := v.Err.(*judge.Refusal); {
	case v.Err == nil:
	case isRefusal:
		v.Err = settings.Refuse(refusal)
	case v.Err == judge.ErrNotAllowed:
		v.Err = alert.Wrap(alert.BadCertificate, v.Err)
	default:
		v.Err = alert.Wrap(alertFor(v.Err), &tls.CertificateVerificationError{UnverifiedCertificates: sent, Err: v.Err})
	}
	return v
}

func alertFor(err error) tls.AlertError {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return alert.CertificateExpired
	}
	if _, ok := errors.AsType[crl.RevokedError](err); ok {
		return alert.CertificateRevoked
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return alert.UnknownCA
	}
	return alert.BadCertificate
}

// AskCaller lets the config's VerifyPeerCertificate see the peer, who may have sent nothing.
func AskCaller(s *settings.Settings, certs []*x509.Certificate, chains [][]*x509.Certificate) error {
	verify := s.Config.VerifyPeerCertificate
	if verify == nil {
		return nil
	}
	var raw [][]byte
	for _, cert := range certs {
		raw = append(raw, cert.Raw)
	}
	return alert.Wrap(alert.BadCertificate, verify(raw, chains))
}

// CheckCRLs fails if, by the config's clock, the fixed lists and those of the
// sources would already turn away every peer of a CA. Files check their own.
func CheckCRLs(options *settings.Options, config *tls.Config) error {
	if options.RequireCRLs && options.PartialCRLs {
		return errors.New("tls: WithRequiredCRLs and WithPartialCRLs cannot both be given")
	}
	if !options.ChecksRevocation() || options.Files != nil {
		return nil
	}
	_, crls, err := options.CurrentTrust()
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
	return crl.Check(crls, now())
}

// CountAmong returns how many of paths are in the other list too.
func CountAmong(paths, other [][]*x509.Certificate) (n int) {
	for _, path := range paths {
		if slices.ContainsFunc(other, func(o []*x509.Certificate) bool { return slices.EqualFunc(path, o, (*x509.Certificate).Equal) }) {
			n++
		}
	}
	return n
}
