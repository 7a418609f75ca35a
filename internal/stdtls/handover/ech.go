package handover

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
)

// guardECHRejection keeps a client from taking retry configs on the word of a chain
// that the judge would refuse.
//
// Once ECH is rejected, crypto/tls shows the chain to no callback of the config, not
// even to the one that is meant for this. Only a constraint on a root gets to see it.
// Where we cannot put one on each root, a client that asks more of a chain than
// crypto/x509 does takes no retry configs.
func (g Shared) guardECHRejection(s *settings.Settings, guarded *tls.Config) {
	next := guarded.EncryptedClientHelloRejectionVerify
	if pool := g.judgingPool(s); pool != nil && next == nil {
		guarded.RootCAs = pool
		return
	}
	if !s.NeedsVerifiedChain() {
		return
	}
	guarded.EncryptedClientHelloRejectionVerify = func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 {
			return errors.New("tls: the server rejected ECH, and crypto/tls does not let us check the chain that vouches for its new configs; " +
				"load RootCAs with package pki, and leave EncryptedClientHelloRejectionVerify unset")
		}
		if err := g.judgePublicChain(s, state.ServerName, state.PeerCertificates); err != nil || next == nil {
			return err
		}
		return next(state)
	}
}

// judgingPool returns a copy of a client's roots that asks the judge about each chain
// for a public name. It returns nil if there is no ECH, or a chain could get past it.
func (g Shared) judgingPool(s *settings.Settings) *x509.CertPool {
	configs, err := wire.ParseECHConfigList(s.Config.EncryptedClientHelloConfigList)
	if err != nil || s.Config.RootCAs == nil {
		return nil
	}
	isPublic := func(cert *x509.Certificate) bool {
		return slices.ContainsFunc(configs, func(c wire.ECHConfig) bool { return cert.VerifyHostname(c.PublicName) == nil })
	}
	roots, complete := certpath.RootsOf(s.Config.RootCAs)
	if !complete || slices.ContainsFunc(roots, isPublic) { // no constraint is asked about a leaf that is a root
		return nil
	}
	pool := x509.NewCertPool()
	for _, root := range roots {
		pool.AddCertWithConstraint(root, func(below []*x509.Certificate) error {
			// Any other name may be the public one of a retry config, which the caller puts into a clone.
			if !isPublic(below[0]) && slices.Equal(below[0].DNSNames, []string{s.Config.ServerName}) {
				return nil // the usual callbacks will see it, and give a better error
			}
			var sent [][]byte // the certificates may be copies with stand-ins
			for _, cert := range below {
				sent = append(sent, cert.Raw)
			}
			certs, err := identity.ParsePeer(s, sent)
			if err != nil {
				return err
			}
			return g.judgePublicChain(s, "", certs)
		})
	}
	return pool
}

// judgePublicChain verifies the chain even under InsecureSkipVerify, as RFC 9849, Section 6.1.7, demands.
func (g Shared) judgePublicChain(s *settings.Settings, name string, certs []*x509.Certificate) (err error) {
	if g.narrowed() && s.Ruled().Pending { // our engine knows the rule better, and applies it itself
		if s, err = settle(s, true, ""); err != nil {
			return alert.From(err).Cause
		}
	}
	public := *s
	public.Endpoint = s.AtPublicName(name)
	public.IsClient, public.Config = true, &tls.Config{RootCAs: s.Config.RootCAs, Time: s.Config.Time}
	if err := identity.Judge(&public, chainAlone(&public, certs, nil)).Err; err != nil {
		return alert.From(err).Cause
	}
	return nil
}
