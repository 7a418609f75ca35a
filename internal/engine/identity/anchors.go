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

// Available returns the IDs of the chains that a client could get by asking, with the one that it is getting first.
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
	add(chosen.Cert)
	for _, chain := range s.Ruled().Chains {
		if host == "" || chain.Certs[0].VerifyHostname(host) == nil {
			add(chain.Pair)
		}
	}
	if len(s.Config.Certificates) == 0 || !indexOf(s).anchored {
		return ids
	}
	fits := indexOf(s).rateEntries(s.Now().Unix(), host, client)
	wanted := slices.Max(fits) & (fitsHost | isCurrent)
	for i, f := range fits {
		if f&wanted == wanted {
			add(&s.Config.Certificates[i])
		}
	}
	return ids
}
