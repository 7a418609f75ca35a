package anchor

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"

	"golang.org/x/crypto/cryptobyte"

	"github.com/hybridtls/hybridtls/internal/sidecar"
)

// Label is that of the PEM block which goes before a chain (Section 7.4).
const Label = "CERTIFICATE PROPERTIES"

// Properties say which peers can verify a chain (Section 7). A nil *Properties matches nobody, and is for everybody.
type Properties struct {
	ID          ID
	Groups      []Pattern
	OnlyIfAsked bool
}

// MaxGroups limits the work for each ID that a peer sends.
const MaxGroups = 64

const (
	typeID = iota
	typeGroups
	typeNegotiation
)

var errMalformed = errors.New("the certificate properties are malformed")

// ParseProperties reads a CertificatePropertyList, and passes over the types that we do not know.
func ParseProperties(data []byte) (*Properties, error) {
	var list cryptobyte.String
	if in := cryptobyte.String(data); !in.ReadUint16LengthPrefixed(&list) || !in.Empty() {
		return nil, errMalformed
	}
	p := new(Properties)
	for last := -1; !list.Empty(); {
		var kind uint16
		var value, patterns, pattern cryptobyte.String
		ok := list.ReadUint16(&kind) && list.ReadUint16LengthPrefixed(&value) && int(kind) > last
		switch last = int(kind); kind {
		case typeID:
			p.ID = ID(value)
			ok = ok && len(value) > 0 && len(value) <= MaxID
		case typeGroups:
			for ok = ok && value.ReadUint16LengthPrefixed(&patterns) && value.Empty() && !patterns.Empty(); ok && !patterns.Empty(); {
				ok = patterns.ReadUint8LengthPrefixed(&pattern)
				p.Groups = append(p.Groups, Pattern(pattern))
			}
		case typeNegotiation:
			p.OnlyIfAsked, ok = true, ok && value.Empty()
		}
		if !ok {
			return nil, errMalformed
		}
	}
	return p, p.check()
}

func (p *Properties) check() error {
	if len(p.Groups) > MaxGroups {
		return fmt.Errorf("the chain has %d groups of trust anchors, over the limit of %d", len(p.Groups), MaxGroups)
	}
	return nil
}

// New reads an ID, which may be empty, and patterns as they are written.
func New(id string, groups []string, onlyIfAsked bool) (p *Properties, err error) {
	p = &Properties{OnlyIfAsked: onlyIfAsked}
	if id != "" || len(groups) == 0 {
		if p.ID, err = ParseID(id); err != nil {
			return nil, err
		}
	}
	for _, text := range groups {
		pattern, err := ParsePattern(text)
		if err != nil {
			return nil, err
		}
		p.Groups = append(p.Groups, pattern)
	}
	return p, p.check()
}

// Bytes returns the CertificatePropertyList.
func (p *Properties) Bytes() []byte {
	var b cryptobyte.Builder
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
		add := func(present bool, kind uint16, value cryptobyte.BuilderContinuation) {
			if present {
				b.AddUint16(kind)
				b.AddUint16LengthPrefixed(value)
			}
		}
		add(p.ID != "", typeID, func(b *cryptobyte.Builder) { b.AddBytes([]byte(p.ID)) })
		add(len(p.Groups) > 0, typeGroups, func(b *cryptobyte.Builder) {
			b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
				for _, pattern := range p.Groups {
					b.AddUint8(uint8(len(pattern)))
					b.AddBytes([]byte(pattern))
				}
			})
		})
		add(p.OnlyIfAsked, typeNegotiation, func(*cryptobyte.Builder) {})
	})
	return b.BytesOrPanic() // which the limits rule out
}

// PEM returns the block that goes before the chain. It is empty for a nil p.
func (p *Properties) PEM() []byte {
	if p == nil {
		return nil
	}
	return pem.EncodeToMemory(&pem.Block{Type: Label, Bytes: p.Bytes()})
}

// Match returns the first of the IDs that a peer has requested which stands for the chain's root, or "" (Section 5.3).
func (p *Properties) Match(requested iter.Seq[[]byte]) ID {
	if p == nil {
		return ""
	}
	for bytes := range requested {
		if id := ID(bytes); id == p.ID || slices.ContainsFunc(p.Groups, func(group Pattern) bool { return group.Contains(id) }) {
			return id
		}
	}
	return ""
}

// Gated reports whether the chain is only for peers that ask for it.
func (p *Properties) Gated() bool { return p != nil && p.OnlyIfAsked }

// A tls.Certificate has no field for properties. They stand beside its list of certificates, which all its copies share.
var (
	attached    sidecar.Map[[]byte, Properties]
	anyAttached atomic.Bool
)

// Attach gives a chain, which must not be empty, its properties. Earlier copies of cert keep their own.
func Attach(cert *tls.Certificate, p *Properties) {
	cert.Certificate = slices.Clone(cert.Certificate)
	*attached.Of(&cert.Certificate[0]) = *p
	anyAttached.Store(true)
}

// Of returns those of a chain, or nil.
func Of(cert *tls.Certificate) *Properties {
	if !anyAttached.Load() || cert == nil || len(cert.Certificate) == 0 {
		return nil
	}
	return attached.Find(&cert.Certificate[0])
}
