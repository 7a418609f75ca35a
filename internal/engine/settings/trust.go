package settings

import (
	"crypto/x509"
	"errors"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/report"
)

var clientUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}

// Trust returns what the peer's certificates are held to at this moment. Do not
// keep it, or it keeps lists alive that have been replaced.
func (s *Settings) Trust() (judge.Trust, error) {
	o := s.Options
	roots, crls, err := o.CurrentTrust()
	if roots == nil {
		roots = s.Roots()
	}
	trust := judge.Trust{Set: o.Set(), Allow: o.Allow, Skip: !s.Verifies(), VerifyOptions: certpath.VerifyOptions{
		Roots: roots, CurrentTime: s.Now(), WideHosts: o.WideHosts,
		CRLs: crls, RequireCRLs: o.RequireCRLs, PartialCRLs: o.PartialCRLs,
	}}
	if o.Pools != nil && s.Verifies() {
		trust.Roots, trust.Bound = o.Pools.Lists(roots)
	}
	if s.IsClient {
		trust.DNSName = s.Host
	} else {
		trust.KeyUsages = clientUsage
	}
	for _, check := range s.Ruled().Checks {
		further := certpath.VerifyOptions{CurrentTime: trust.CurrentTime, KeyUsages: trust.KeyUsages, PartialCRLs: check.PartialCRLs}
		if further.Roots, further.CRLs = check.Files(); s.IsClient && !s.VerifiesInCallback() {
			further.DNSName = s.Ruled().host
		}
		trust.Further = append(trust.Further, further)
	}
	return trust, err
}

// CurrentTrust returns the roots that replace the config's, if any, and all the
// revocation lists. A source that has none has failed, and must not turn the check off.
func (o *Options) CurrentTrust() (roots *x509.CertPool, crls []*x509.RevocationList, err error) {
	if o.Files != nil {
		roots, crls = o.Files()
	}
	if len(o.CRLs) > 0 {
		crls = slices.Concat(crls, o.CRLs)
	}
	for _, source := range o.CRLSources {
		more := source()
		if len(more) == 0 || slices.Contains(more, nil) {
			return nil, nil, errors.New("tls: the source of revocation lists gave none, or a nil one")
		}
		crls = append(slices.Clip(crls), more...)
	}
	return roots, crls, nil
}

// ChecksRevocation reports whether the peer's chain is always held to revocation lists.
func (o *Options) ChecksRevocation() bool {
	return len(o.CRLs) > 0 || len(o.CRLSources) > 0 || o.RequireCRLs
}

// NeedsVerifiedChain reports whether the judge may ask more of a chain than the config's roots do.
func (s *Settings) NeedsVerifiedChain() bool {
	return s.Policy >= judge.RequireAll || s.Options.ChecksRevocation() || s.Options.Files != nil || s.Options.Allow != nil ||
		len(s.Options.Rules) > 0
}

// Refuse returns a policy's refusal with its alert.
func Refuse(refusal *judge.Refusal) error {
	if refusal.KeyExchange == report.PeerTLS12 {
		return alert.Wrap(alert.ProtocolVersion, refusal)
	}
	return alert.Wrap(alert.InsufficientSecurity, refusal)
}

// RefuseKeyExchange is the error of a config or a hello that leaves the policy nothing to pass.
func RefuseKeyExchange(why report.Reason) error { return Refuse(&judge.Refusal{KeyExchange: why}) }

// RefuseAuthentication is [RefuseKeyExchange] for certificates.
func RefuseAuthentication(why report.Reason) error {
	return Refuse(&judge.Refusal{Authentication: why})
}
