package settings

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// An Announcement is what we tell a peer about the CAs whose certificates we have. It never changes.
type Announcement struct {
	Names wire.Strings // for certificate_authorities
	Held  wire.Digests

	certificates map[wire.Digest][]byte
}

// maxAnnouncement leaves room for the rest of a hello within the 16 KiB that quic-go takes.
const maxAnnouncement = 8 << 10

// Announce returns the announcement of some CAs.
func Announce(cas []*x509.Certificate) (*Announcement, error) {
	if len(cas) == 0 || slices.ContainsFunc(cas, func(ca *x509.Certificate) bool { return ca == nil || len(ca.RawSubject) == 0 }) {
		return nil, errors.New("tls: the list of CAs to announce is empty, or has an entry that is not a parsed certificate")
	}
	a := &Announcement{certificates: make(map[wire.Digest][]byte)}
	var names []string
	for _, ca := range cas {
		if digest := wire.DigestOf(ca.Raw); a.certificates[digest] == nil {
			a.certificates[digest], a.Held = slices.Clone(ca.Raw), a.Held.With(digest)
		}
		if !slices.Contains(names, string(ca.RawSubject)) {
			names = append(names, string(ca.RawSubject))
		}
	}
	var err error
	a.Names, err = wire.NewStrings(2, names)
	if size := len(a.Names.Raw) + len(a.Held); err != nil || size > maxAnnouncement {
		return nil, fmt.Errorf("tls: announcing %d CAs takes %d bytes, over the limit of %d", len(cas), size, maxAnnouncement)
	}
	return a, nil
}

// Certificate returns the announced one that has the digest, or nil.
func (a *Announcement) Certificate(digest wire.Digest) []byte { return a.certificates[digest] }
