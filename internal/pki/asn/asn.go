// Package asn takes DER apart and puts it together, for what crypto/x509 cannot.
package asn

import (
	"crypto/x509"
	"crypto/x509/pkix"

	stdasn1 "encoding/asn1"
	"errors"
	"slices"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// Positions in the signed parts, not counting a certificate's optional version
// (RFC 5280, Sections 4.1 and 5.1; RFC 2986, Section 4.1).
const (
	CertAlgorithmField = 1
	CertKeyField       = 5
	CRLAlgorithmField  = 1
	RequestKeyField    = 2
)

// An Element is one DER value with its tag and length.
type Element []byte

// Tag returns the first byte.
func (e Element) Tag() asn1.Tag { return asn1.Tag(e[0]) }

// Content returns what follows the length.
func (e Element) Content() []byte {
	var content cryptobyte.String
	in := cryptobyte.String(e)
	in.ReadAnyASN1(&content, new(asn1.Tag))
	return content
}

// WholeBytes returns the content of a BIT STRING that has no unused bits.
func (e Element) WholeBytes() (b []byte, ok bool) {
	in := cryptobyte.String(e)
	ok = in.ReadASN1BitStringAsBytes(&b)
	return b, ok
}

// maxFields is more than any SEQUENCE that this package looks into has.
const maxFields = 16

// Fields returns the elements of a SEQUENCE, or nil if der is anything else.
func Fields(der []byte) []Element {
	var body cryptobyte.String
	if in := cryptobyte.String(der); !in.ReadASN1(&body, asn1.SEQUENCE) || !in.Empty() {
		return nil
	}
	list := make([]Element, 0, 4)
	for !body.Empty() {
		var e cryptobyte.String
		var tag asn1.Tag
		if len(list) == maxFields || !body.ReadAnyASN1Element(&e, &tag) {
			return nil
		}
		list = append(list, Element(e))
	}
	return list
}

// Children returns the elements inside e, whatever its tag, or nil if it is malformed.
func Children(e Element) (list []Element) {
	for body := cryptobyte.String(e.Content()); !body.Empty(); {
		var child cryptobyte.String
		if !body.ReadAnyASN1Element(&child, new(asn1.Tag)) {
			return nil
		}
		list = append(list, Element(child))
	}
	return list
}

// Begins reports whether the first elements of list have these tags.
func Begins(list []Element, tags ...asn1.Tag) bool {
	for i, tag := range tags {
		if i >= len(list) || list[i].Tag() != tag {
			return false
		}
	}
	return true
}

// Encode returns the element whose content is the parts.
func Encode(tag asn1.Tag, parts ...Element) Element {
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

// BitString returns a BIT STRING of whole bytes.
func BitString(b []byte) Element { return Encode(asn1.BIT_STRING, Element{0}, b) }

// CertFields returns the elements of a TBSCertificate, and those after the version.
func CertFields(tbs []byte) (all, numbered []Element) {
	all = Fields(tbs)
	if Begins(all, Field0) {
		return all, all[1:]
	}
	return all, all
}

// Signed is the envelope that certificates, requests and CRLs share.
type Signed struct {
	Message   Element
	Algorithm Element
	Signature []byte
}

// SplitSigned opens a certificate, a request or a revocation list.
func SplitSigned(der []byte) (Signed, error) {
	if f := Fields(der); len(f) == 3 && Begins(f, asn1.SEQUENCE, asn1.SEQUENCE) {
		if signature, ok := f[2].WholeBytes(); ok {
			return Signed{f[0], f[1], signature}, nil
		}
	}
	return Signed{}, errors.New("pki: malformed DER around a signature")
}

// OIDString returns an OBJECT IDENTIFIER in dotted form.
func OIDString(e Element) string {
	var oid x509.OID
	if content := e.Content(); len(content) > 64 || oid.UnmarshalBinary(content) != nil {
		return "(malformed)"
	}
	return oid.String()
}

// IsTime reports whether e is of either type of time.
func IsTime(e Element) bool { return e.Tag() == asn1.UTCTime || e.Tag() == asn1.GeneralizedTime }

// The tags of the explicit fields [0] and [1].
var (
	Field0 = asn1.Tag(0).Constructed().ContextSpecific()
	Field1 = asn1.Tag(1).Constructed().ContextSpecific()
)

// FindExtension returns the value of an extension, or nil.
func FindExtension(list []pkix.Extension, id stdasn1.ObjectIdentifier) []byte {
	if i := slices.IndexFunc(list, func(e pkix.Extension) bool { return e.Id.Equal(id) }); i >= 0 {
		return list[i].Value
	}
	return nil
}

// Unmarshal reports whether all of der could be read into v.
func Unmarshal(der []byte, v any) bool {
	rest, err := stdasn1.Unmarshal(der, v)
	return err == nil && len(rest) == 0
}

// EncodeOID is for the constants of this package, which are valid.
func EncodeOID(text string) Element {
	oid, _ := x509.ParseOID(text)
	content, _ := oid.MarshalBinary()
	return Encode(asn1.OBJECT_IDENTIFIER, content)
}
