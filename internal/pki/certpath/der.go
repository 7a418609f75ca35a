package certpath

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/sig"
)

// Positions in the signed parts, not counting a certificate's optional version
// (RFC 5280, Sections 4.1 and 5.1; RFC 2986, Section 4.1).
const (
	certAlgorithmField = 1
	certKeyField       = 5
	crlAlgorithmField  = 1
	requestKeyField    = 2
)

var (
	certVersionTag = asn1.Tag(0).Constructed().ContextSpecific()
	derNull        = []byte{byte(asn1.NULL), 0}
	oqsArc         = []byte{0x2b, 0xce, 0x0f} // 1.3.9999
)

// An element is one DER value with its tag and length.
type element []byte

func (e element) tag() asn1.Tag { return asn1.Tag(e[0]) }

// content returns what follows the length.
func (e element) content() []byte {
	var content cryptobyte.String
	in := cryptobyte.String(e)
	in.ReadAnyASN1(&content, new(asn1.Tag))
	return content
}

// wholeBytes returns the content of a BIT STRING that has no unused bits.
func (e element) wholeBytes() (b []byte, ok bool) {
	in := cryptobyte.String(e)
	ok = in.ReadASN1BitStringAsBytes(&b)
	return b, ok
}

// maxFields is more than any SEQUENCE that this package looks into has.
const maxFields = 16

// fields returns the elements of a SEQUENCE, or nil if der is anything else.
func fields(der []byte) []element {
	var body cryptobyte.String
	if in := cryptobyte.String(der); !in.ReadASN1(&body, asn1.SEQUENCE) || !in.Empty() {
		return nil
	}
	list := make([]element, 0, 4)
	for !body.Empty() {
		var e cryptobyte.String
		var tag asn1.Tag
		if len(list) == maxFields || !body.ReadAnyASN1Element(&e, &tag) {
			return nil
		}
		list = append(list, element(e))
	}
	return list
}

// begins reports whether the first elements of list have these tags.
func begins(list []element, tags ...asn1.Tag) bool {
	for i, tag := range tags {
		if i >= len(list) || list[i].tag() != tag {
			return false
		}
	}
	return true
}

func encode(tag asn1.Tag, parts ...element) element {
	size := 6 // the longest header
	for _, part := range parts {
		size += len(part)
	}
	b := cryptobyte.NewBuilder(make([]byte, 0, size))
	b.AddASN1(tag, func(b *cryptobyte.Builder) {
		for _, part := range parts {
			b.AddBytes(part)
		}
	})
	return b.BytesOrPanic() // fails only above 4 GiB
}

func bitString(b []byte) element { return encode(asn1.BIT_STRING, element{0}, b) }

// certFields returns the elements of a TBSCertificate, and those after the version.
func certFields(tbs []byte) (all, numbered []element) {
	all = fields(tbs)
	if begins(all, certVersionTag) {
		return all, all[1:]
	}
	return all, all
}

// signed is the envelope that certificates, requests and CRLs share.
type signed struct {
	message   element
	algorithm element
	signature []byte
}

func splitSigned(der []byte) (signed, error) {
	if f := fields(der); len(f) == 3 && begins(f, asn1.SEQUENCE, asn1.SEQUENCE) {
		if signature, ok := f[2].wholeBytes(); ok {
			return signed{f[0], f[1], signature}, nil
		}
	}
	return signed{}, errors.New("pki: malformed DER around a signature")
}

// An unknownOIDError is about an algorithm that no scheme of the set has.
type unknownOIDError struct{ oid element }

func (e unknownOIDError) Error() string { return "pki: unknown algorithm OID " + oidString(e.oid) }
func (e unknownOIDError) Unwrap() error { return x509.ErrUnsupportedAlgorithm }

func isUnknownOID(err error) bool {
	_, ok := errors.AsType[unknownOIDError](err)
	return ok
}

func oidString(e element) string {
	var oid x509.OID
	if content := e.content(); len(content) > 64 || oid.UnmarshalBinary(content) != nil {
		return "(malformed)"
	}
	return oid.String()
}

// lookup returns the scheme that an AlgorithmIdentifier names.
func (s *Set) lookup(algorithm element) (sig.X509Scheme, error) {
	f := fields(algorithm)
	if !begins(f, asn1.OBJECT_IDENTIFIER) {
		return nil, errors.New("pki: malformed algorithm identifier")
	}
	scheme := s.byOID[string(f[0])]
	if scheme == nil {
		return nil, unknownOIDError{f[0]}
	}
	// Some CAs write a NULL after the experimental OIDs. The standards for the
	// other schemes forbid it.
	tolerated := len(f) == 2 && bytes.Equal(f[1], derNull) && bytes.HasPrefix(f[0].content(), oqsArc)
	if len(f) > 1 && !tolerated {
		return nil, fmt.Errorf("pki: the algorithm %s takes no parameters", scheme.Name())
	}
	return scheme, nil
}

// signatureScheme returns the scheme of the set that the envelope names, or nil.
func (s *Set) signatureScheme(der []byte) sig.X509Scheme {
	envelope, err := splitSigned(der)
	if err != nil {
		return nil
	}
	scheme, _ := s.lookup(envelope.algorithm)
	return scheme
}

// identifier returns the AlgorithmIdentifier to write for scheme.
func identifier(scheme sig.X509Scheme) (element, error) {
	if oids := scheme.OIDs(); len(oids) > 0 {
		var b cryptobyte.Builder
		b.AddASN1ObjectIdentifier(oids[0])
		if oid, err := b.Bytes(); err == nil {
			return encode(asn1.SEQUENCE, oid), nil
		}
	}
	return nil, fmt.Errorf("pki: the scheme %s has no valid OID", scheme.Name())
}
