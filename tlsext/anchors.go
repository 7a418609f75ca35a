package tlsext

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
)

// A TrustAnchor says which peers can verify a chain, by the trust anchor IDs of
// draft-ietf-tls-trust-anchor-ids. [LoadX509KeyPair] reads one from a file that has it.
type TrustAnchor struct {
	ID     string   // of the chain's root, such as "32473.1"
	Groups []string // patterns of the groups that have that root, such as "32473.2.{3-}"

	// OnlyIfAsked keeps the chain from any peer that has not named the root or one of those groups.
	OnlyIfAsked bool
}

// SetTrustAnchor gives a chain its anchor. That stays with each later copy of cert, for as long as its Certificate field is not replaced.
func SetTrustAnchor(cert *tls.Certificate, a TrustAnchor) error {
	p, err := anchor.New(a.ID, a.Groups, a.OnlyIfAsked)
	if err != nil {
		return fmt.Errorf("tls: %w", err)
	}
	if len(cert.Certificate) == 0 {
		return errors.New("tls: an empty chain has no trust anchor")
	}
	anchor.Attach(cert, p)
	return nil
}

// WithTrustAnchors names the IDs of our roots, or of groups of them, so that the peer can choose a chain
// that we trust. They add no trust. A client's travel in the clear, unless it uses Encrypted Client Hello.
// With none, a client only has the server list its own.
func WithTrustAnchors(ids ...string) Option {
	parsed, err := parseAnchors(ids)
	return func(o *options) {
		o.Fail(err)
		o.Anchors.Named = parsed
	}
}

// WithSpareTrustAnchors gives a client the IDs of roots that it keeps to itself at first. If it cannot
// verify the chain of a server that lists one of them, a [Dialer] dials once more, and names that one.
func WithSpareTrustAnchors(ids ...string) Option {
	parsed, err := parseAnchors(ids)
	return func(o *options) {
		o.Fail(err)
		o.Anchors.Spare = parsed
	}
}

// parseAnchors never returns nil.
func parseAnchors(texts []string) ([]anchor.ID, error) {
	ids, err := anchor.ParseIDs(texts)
	if err != nil {
		err = fmt.Errorf("tls: %w", err)
	}
	return append([]anchor.ID{}, ids...), err
}

// anotherAnchor returns the ID with which a second dial may get a chain that passes, or "".
func (c *Conn) anotherAnchor(err error) anchor.ID {
	s, h := c.outcome.Progress()
	if s == nil || err == nil {
		return ""
	}
	return identity.AnotherAnchor(s, err, h.AvailableAnchors, h.Anchor)
}
