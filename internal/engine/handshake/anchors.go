package handshake

import (
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
)

// The sections in this file are those of draft-ietf-tls-trust-anchor-ids-07.

// listOf returns one that is present even if it is empty, unless ids is nil.
func listOf(ids []anchor.ID) wire.Strings {
	list, _ := wire.NewStrings(1, ids) // each of which is short
	if ids != nil && list.Raw == nil {
		list.Raw = []byte{}
	}
	return list
}

// listAnchors tells a client that knows the extension which roots it could ask for (Section 5.6).
func (s *Server) listAnchors(own identity.Own, extensions *wire.EncryptedExtensions) {
	if client := &s.hello.Acceptable; client.Anchors.Raw != nil && own.Cert != nil {
		s.facts.Anchor, s.facts.AvailableAnchors = identity.Anchor(own.Cert, client), identity.Available(s.settings, s.facts.ServerName, own, client)
		extensions.Anchors = listOf(s.facts.AvailableAnchors)
	}
}

// takeAnchors keeps the start of that list, for a second dial.
func (c *Client) takeAnchors(extensions *wire.EncryptedExtensions) error {
	if extensions.Anchors.Raw != nil && c.settings.RequestedAnchors() == nil && !extensions.Tolerant {
		return wire.Unsolicited(wire.ExtTrustAnchors, wire.TypeEncryptedExtensions)
	}
	const most = 64
	for id := range extensions.Anchors.All() {
		if len(id) <= anchor.MaxID && len(c.facts.AvailableAnchors) < most {
			c.facts.AvailableAnchors = append(c.facts.AvailableAnchors, anchor.ID(id))
		}
	}
	return nil
}

// takeMatch notes that a chain was chosen by one of our IDs (Section 5.5). That adds no trust.
// The server does not say by which, so it is the first that it lists and that we have named.
func (c *core) takeMatch(certificate *wire.Certificate) error {
	requested := c.settings.RequestedAnchors()
	switch {
	case !certificate.Matched:
	case requested == nil && !certificate.Tolerant:
		return wire.Unsolicited(wire.ExtTrustAnchors, wire.TypeCertificate)
	case c.isClient && len(requested) == 1:
		c.facts.Anchor = requested[0]
	case c.isClient:
		if i := slices.IndexFunc(c.facts.AvailableAnchors, func(id anchor.ID) bool { return slices.Contains(requested, id) }); i >= 0 {
			c.facts.Anchor = c.facts.AvailableAnchors[i]
		}
	}
	return nil
}
