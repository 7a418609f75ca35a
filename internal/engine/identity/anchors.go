package identity

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
)

// Anchor returns the trust anchor ID by which a peer has asked for cert, or "".
func Anchor(cert *tls.Certificate, peer *wire.Acceptable) anchor.ID {
	if peer.Anchors.Raw == nil {
		return ""
	}
	return anchor.Of(cert).Match(peer.Anchors.All())
}

// Withheld reports whether cert is only for peers that ask for it, and this one has not.
func Withheld(cert *tls.Certificate, peer *wire.Acceptable) bool {
	return anchor.Of(cert).Gated() && Anchor(cert, peer) == ""
}

// ErrNotAsked is the error of a server whose chains are all withheld.
var ErrNotAsked = alert.Errorf(alert.HandshakeFailure, "each of our chains is only for clients that name its trust anchor, and this one has not")

// AnotherAnchor returns the ID with which a second dial may get a chain that passes, or "" (Section 5.6 of the draft).
// The first has failed with err, and matched is the ID by which its chain was chosen, if any.
func AnotherAnchor(s *settings.Settings, err error, available []anchor.ID, matched anchor.ID) anchor.ID {
	refusal, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	if !unverified && !errors.Is(err, judge.ErrPolicy) {
		return ""
	}
	ours := slices.Concat(s.RequestedAnchors(), s.Options.Anchors.Spare)
	i := slices.IndexFunc(available, func(id anchor.ID) bool { return id != matched && slices.Contains(ours, id) })
	// If the root was not at fault and we do not know its ID, we might ask for the same chain again.
	if i < 0 || unverified && !slices.Contains(available, matched) && hasOurRoot(s, refusal) {
		return ""
	}
	return available[i]
}

// hasOurRoot reports whether a chain that was refused would pass but for its dates, its names or a revocation.
func hasOurRoot(s *settings.Settings, refusal *tls.CertificateVerificationError) bool {
	chain := refusal.UnverifiedCertificates
	trust, err := s.Trust()
	if err != nil || len(chain) == 0 || errors.As(refusal, new(x509.UnknownAuthorityError)) {
		return false
	}
	newest := slices.MaxFunc(chain, func(a, b *x509.Certificate) int { return a.NotBefore.Compare(b.NotBefore) })
	_, err = trust.Set.Verify(chain[0], certpath.VerifyOptions{Roots: trust.Roots, Intermediates: chain[1:], CurrentTime: newest.NotBefore})
	return err == nil
}

// MaxAvailable limits the IDs that a server lists.
const MaxAvailable = 16

// Available returns the IDs of the chains that a client could get by asking, best first. A client
// is not told which of its IDs has matched, so the chosen chain goes before any other that it has asked for.
func Available(s *settings.Settings, host string, chosen Own, client *wire.Acceptable) (ids []anchor.ID) {
	add := func(cert *tls.Certificate) {
		p := anchor.Of(cert)
		if p == nil || p.ID == "" || len(ids) == MaxAvailable || slices.Contains(ids, p.ID) {
			return
		}
		if own, _ := Use(s, cert, client.Schemes); own.Scheme != nil && s.Policy.AllowsChain(own.Strength) {
			ids = append(ids, p.ID)
		}
	}
	for _, cert := range preferred(s, host, client) {
		if Anchor(cert, client) != "" {
			add(chosen.Cert)
		}
		add(cert)
	}
	add(chosen.Cert) // which may be a callback's
	return ids
}

// preferred returns a host's chains in the order that they would have if a client asked for them all.
func preferred(s *settings.Settings, host string, client *wire.Acceptable) (certs []*tls.Certificate) {
	for _, chain := range s.Ruled().Chains {
		if host == "" || chain.Certs[0].VerifyHostname(host) == nil {
			certs = append(certs, chain.Pair)
		}
	}
	if len(s.Config.Certificates) == 0 || !indexOf(s).anchored {
		return certs
	}
	x := indexOf(s)
	fits := x.rateEntries(s.Now().Unix(), host, client)
	wanted := slices.Max(fits) & (fitsHost | isCurrent)
	var candidates []Candidate
	for i, f := range fits {
		if cert := &s.Config.Certificates[i]; f&wanted == wanted {
			candidates = append(candidates, Candidate{Cert: cert, position: i, fit: x.kinds[x.entries[i].kind].rate(s, cert, client)})
		}
	}
	for _, candidate := range slices.SortedFunc(slices.Values(candidates), bestFirst) {
		certs = append(certs, candidate.Cert)
	}
	return certs
}
