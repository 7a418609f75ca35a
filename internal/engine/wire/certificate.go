package wire

import (
	"crypto/tls"

	"golang.org/x/crypto/cryptobyte"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
)

// A CertificateRequest is the message of RFC 8446, Section 4.3.2.
type CertificateRequest struct {
	Acceptable
	Tolerant bool // Parse takes one that names no scheme
}

// Append writes r, with an empty context.
func (r *CertificateRequest) Append(b *Builder) Message {
	message := b.OpenMessage(TypeCertificateRequest)
	b.Uint8(0)
	extensions := b.Open(2)
	r.write(b, nil)
	r.writeCAs(b)
	b.Close(extensions)
	return b.CloseMessage(message)
}

// Parse fills r from m. The context must be empty, since we never offer
// authentication after the handshake.
func (r *CertificateRequest) Parse(m Message) error {
	s := cryptobyte.String(m.Body())
	if err := readEmptyContext(&s, TypeCertificateRequest); err != nil {
		return err
	}
	var extensions Extensions
	if err := readLastExtensions(s, TypeCertificateRequest, &extensions); err != nil {
		return err
	}
	for t, data := range extensions.All() {
		if !r.read(t, &data) || !data.Empty() {
			return malformedExtension(t, TypeCertificateRequest)
		}
	}
	if r.Schemes == nil && !r.Tolerant {
		return alert.Errorf(alert.MissingExtension, "CertificateRequest has no signature_algorithms")
	}
	return nil
}

func readEmptyContext(s *cryptobyte.String, in Type) error {
	var context []byte
	if !readVector(s, 1, &context) {
		return malformed(in)
	}
	if len(context) > 0 {
		return alert.Errorf(alert.IllegalParameter, "%v has a request context during the handshake", in)
	}
	return nil
}

// A Certificate is the message of RFC 8446, Section 4.4.2.
type Certificate struct {
	Chain [][]byte
	OCSP  []byte  // the leaf's
	SCTs  Strings // the leaf's

	// Matched is set if the chain was chosen by one of the receiver's trust anchor IDs.
	Matched bool

	// Omitted names, in order, the certificates that follow Chain, and that the
	// receiver has said it holds. It is an extension of the leaf's.
	Omitted Digests

	// Tolerant makes Parse take more than MaxCertificates, and pass over unknown extensions.
	Tolerant bool
}

// Append writes c, with an empty context.
func (c *Certificate) Append(b *Builder) Message {
	message := b.OpenMessage(TypeCertificate)
	b.Uint8(0)
	entries := b.Open(3)
	for i, der := range c.Chain {
		b.Bytes(3, der)
		extensions := b.Open(2)
		if i == 0 {
			c.writeStaples(b)
		}
		b.Close(extensions)
	}
	b.Close(entries)
	return b.CloseMessage(message)
}

func (c *Certificate) writeStaples(b *Builder) {
	if len(c.OCSP) > 0 {
		extension := b.OpenExtension(ExtStatusRequest)
		b.Uint8(StatusOCSP)
		b.Bytes(3, c.OCSP)
		b.Close(extension)
	}
	b.list(ExtSCT, 2, c.SCTs.Raw)
	b.flag(ExtTrustAnchors, c.Matched)
	c.Omitted.write(b)
}

// Parse fills c from m.
func (c *Certificate) Parse(m Message) error {
	s := cryptobyte.String(m.Body())
	if err := readEmptyContext(&s, TypeCertificate); err != nil {
		return err
	}
	var entries cryptobyte.String
	if !readVector(&s, 3, &entries) || !s.Empty() {
		return malformed(TypeCertificate)
	}
	count := 0
	for ; !entries.Empty(); count++ {
		var der []byte
		var extensions Extensions
		if !readFilled(&entries, 3, &der) {
			return malformed(TypeCertificate)
		}
		if err := readExtensions(&entries, TypeCertificate, &extensions); err != nil {
			return err
		}
		stapled := c
		if count > 0 {
			stapled = new(Certificate) // checked, and then dropped
		}
		if count > 0 && c.Tolerant {
			extensions = nil
		}
		if err := stapled.readStaples(extensions); err != nil {
			return err
		}
		if count > 0 && stapled.Matched {
			return Unsolicited(ExtTrustAnchors, TypeCertificate)
		}
		if count < MaxCertificates || c.Tolerant {
			c.Chain = append(c.Chain, der)
		}
	}
	if whole := count + c.Omitted.Len(); whole > MaxCertificates && (!c.Tolerant || c.Omitted != nil) {
		return alert.Errorf(alert.BadCertificate, "chain has %d certificates, over the limit of %d", whole, MaxCertificates)
	}
	return nil
}

func (c *Certificate) readStaples(extensions Extensions) error {
	for t, data := range extensions.All() {
		var ok bool
		switch t {
		case ExtStatusRequest:
			var kind uint8
			ok = data.ReadUint8(&kind) && kind == StatusOCSP && readFilled(&data, 3, &c.OCSP)
		case ExtSCT:
			ok = readStrings(&data, 2, &c.SCTs) > 0
		case ExtTrustAnchors:
			c.Matched, ok = true, true
		case ExtHeldCertificates:
			c.Omitted = readDigests(&data)
			ok = c.Omitted != nil
		default:
			if c.Tolerant {
				continue
			}
			return Unsolicited(t, TypeCertificate)
		}
		if !ok || !data.Empty() {
			return malformedExtension(t, TypeCertificate)
		}
	}
	return nil
}

// A CertificateVerify is the message of RFC 8446, Section 4.4.3.
type CertificateVerify struct {
	Scheme    tls.SignatureScheme
	Signature []byte
}

// Append writes v.
func (v *CertificateVerify) Append(b *Builder) Message {
	message := b.OpenMessage(TypeCertificateVerify)
	b.Uint16(uint16(v.Scheme))
	b.Bytes(2, v.Signature)
	return b.CloseMessage(message)
}

// Parse fills v from m.
func (v *CertificateVerify) Parse(m Message) error {
	s := cryptobyte.String(m.Body())
	if !s.ReadUint16((*uint16)(&v.Scheme)) || !readVector(&s, 2, &v.Signature) || !s.Empty() {
		return malformed(TypeCertificateVerify)
	}
	return nil
}
