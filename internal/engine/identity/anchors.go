package identity

import (
	"crypto/tls"
	"errors"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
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

// RefusesChain reports whether err says that a chain under another root might have passed.
func RefusesChain(err error) bool {
	return errors.As(err, new(*tls.CertificateVerificationError)) || errors.Is(err, judge.ErrPolicy)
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
