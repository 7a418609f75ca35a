package wire

import (
	"bytes"
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
)

// ConfirmationSize is the length of the value by which a server says that it has taken the inner hello.
const ConfirmationSize = 8

// InnerECH is the content of encrypted_client_hello in an inner hello (RFC 9849, Section 5).
var InnerECH = []byte{1}

// An OuterECH is the content of that extension in an outer hello.
type OuterECH struct {
	Suite    HPKESuite
	ConfigID uint8
	Enc      []byte // empty after a retry
	Payload  []byte
}

// Bytes returns the extension's content, which ends with the payload.
func (e *OuterECH) Bytes() ([]byte, error) {
	b := Builder{Buf: make([]byte, 0, 10+len(e.Enc)+len(e.Payload))}
	b.Uint8(0)
	e.Suite.write(&b)
	b.Uint8(e.ConfigID)
	b.Bytes(2, e.Enc)
	b.Bytes(2, e.Payload)
	return b.Buf, b.Err
}

// Parse fills e from the extension's content.
func (e *OuterECH) Parse(s cryptobyte.String) error {
	var kind uint8
	if s.ReadUint8(&kind) && kind == InnerECH[0] && !s.Empty() {
		return malformedExtension(ExtECH, TypeClientHello)
	}
	if kind != 0 {
		return alert.Errorf(alert.IllegalParameter, "encrypted_client_hello is of type %d in an outer hello", kind)
	}
	if !e.Suite.read(&s) || !s.ReadUint8(&e.ConfigID) || !readVector(&s, 2, &e.Enc) || !readFilled(&s, 2, &e.Payload) || !s.Empty() {
		return malformedExtension(ExtECH, TypeClientHello)
	}
	return nil
}

// A frame is a ClientHello's body, cut into the parts that an inner hello's encoding treats differently.
type frame struct {
	start      []byte // the version and the random value
	sessionID  []byte
	suites     []byte
	methods    []byte
	extensions Extensions
}

func (f *frame) read(s *cryptobyte.String) bool {
	return s.ReadBytes(&f.start, 2+32) && readVector(s, 1, &f.sessionID) &&
		readVector(s, 2, &f.suites) && readVector(s, 1, &f.methods) && readVector(s, 2, &f.extensions)
}

// open writes all but the extensions, and returns their vector.
func (f *frame) open(b *Builder) Vector {
	b.Raw(f.start)
	b.Bytes(1, f.sessionID)
	b.Bytes(2, f.suites)
	b.Bytes(1, f.methods)
	return b.Open(2)
}

// innerOnly are the extensions that our outer hello does not copy from the inner one.
// [ClientHello.Append] writes them first and last, so that all the others are in one run.
var innerOnly = []Extension{ExtServerName, ExtAuthorities, ExtTrustAnchors, ExtHeldCertificates, ExtPadding, ExtECH, ExtPreSharedKey}

// EncodeInner returns one of our own hellos as an EncodedClientHelloInner without
// padding (Section 5.1). It refers to the outer hello for all that the two have in common.
func EncodeInner(inner Message) []byte {
	var f frame
	body := cryptobyte.String(inner.Body())
	f.read(&body)
	f.sessionID = nil

	var references Codes
	for t := range f.extensions.All() {
		if !slices.Contains(innerOnly, t) {
			references = references.With(uint16(t))
		}
	}
	b := Builder{Buf: make([]byte, 0, 512)}
	extensions := f.open(&b)
	for t, data := range f.extensions.All() {
		if slices.Contains(innerOnly, t) {
			b.Extension(t, data)
		} else if t == Extension(references.At(0)) {
			b.list(ExtOuterList, 1, references)
		}
	}
	b.Close(extensions)
	return b.Buf
}

// DecodeInner rebuilds an inner hello. It passes over the outer extensions only
// once, so the result is never longer than the two inputs together (Appendix A).
func DecodeInner(encoded cryptobyte.String, outer *ClientHello) (Message, error) {
	var f frame
	if !f.read(&encoded) || len(f.sessionID) > 0 {
		return nil, alert.Errorf(alert.DecodeError, "malformed inner ClientHello")
	}
	if len(bytes.TrimLeft(encoded, "\x00")) > 0 {
		return nil, alert.Errorf(alert.IllegalParameter, "the inner ClientHello's padding is not all zeros")
	}
	if whole, distinct := f.extensions.check(); !whole || !distinct {
		return nil, alert.Errorf(alert.DecodeError, "the inner ClientHello's extensions are malformed or repeated")
	}
	f.sessionID = outer.SessionID

	b := Builder{Buf: make([]byte, 0, 256+len(f.suites)+len(outer.Extensions))}
	message := b.OpenMessage(TypeClientHello)
	extensions := f.open(&b)
	for t, data := range f.extensions.All() {
		if t != ExtOuterList {
			b.Extension(t, data)
		} else if err := copyReferenced(&b, data, outer.Extensions); err != nil {
			return nil, err
		}
	}
	b.Close(extensions)
	return b.CloseMessage(message), alert.Wrap(alert.DecodeError, b.Err)
}

func copyReferenced(b *Builder, list cryptobyte.String, outer Extensions) error {
	var references Codes
	if !readCodes(&list, 1, &references) || !list.Empty() {
		return malformedExtension(ExtOuterList, TypeClientHello)
	}
	for t, data := range outer.All() {
		if len(references) > 0 && t == Extension(references.At(0)) && t != ExtECH && t != ExtOuterList {
			b.Extension(t, data)
			references = references[2:]
		}
	}
	if len(references) > 0 {
		return alert.Errorf(alert.IllegalParameter, "the inner ClientHello refers to extension %d, which the outer one lacks, "+
			"has in another order, or cannot lend", references.At(0))
	}
	return nil
}

// Without returns a copy of m that has zeros in the place of part. That must be a
// slice of m which is not empty, as Parse gives them.
func (m Message) Without(part []byte) Message {
	start := 0
	for &m[start] != &part[0] {
		start++
	}
	blanked := slices.Clone(m)
	clear(blanked[start:][:len(part)])
	return blanked
}
