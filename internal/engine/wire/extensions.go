package wire

import (
	"golang.org/x/crypto/cryptobyte"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
)

// An Extension is an ExtensionType.
type Extension uint16

const (
	ExtServerName     Extension = 0
	ExtStatusRequest  Extension = 5
	ExtGroups         Extension = 10
	ExtPointFormats   Extension = 11
	ExtSchemes        Extension = 13
	ExtALPN           Extension = 16
	ExtSCT            Extension = 18
	ExtPadding        Extension = 21
	ExtExtendedSecret Extension = 23
	ExtSessionTicket  Extension = 35
	ExtPreSharedKey   Extension = 41
	ExtEarlyData      Extension = 42
	ExtVersions       Extension = 43
	ExtCookie         Extension = 44
	ExtPSKModes       Extension = 45
	ExtAuthorities    Extension = 47
	ExtCertSchemes    Extension = 50
	ExtKeyShare       Extension = 51
	ExtQUICParameters Extension = 57
	ExtTrustAnchors   Extension = 0xca34 // until IANA assigns one
	ExtOuterList      Extension = 0xfd00 // ech_outer_extensions
	ExtECH            Extension = 0xfe0d
	ExtRenegotiation  Extension = 0xff01

	// ExtHeldCertificates is ours, from the range for private use. See [Acceptable.Held].
	ExtHeldCertificates Extension = 0xffca
)

// Values inside extensions.
const (
	PSKWithKeyExchange = 1 // psk_dhe_ke
	StatusOCSP         = 1
)

// Extensions is a message's extensions, without the length of the whole.
type Extensions = Tagged[Extension]

func readExtensions(s *cryptobyte.String, in Type, out *Extensions) error {
	if !readVector(s, 2, out) {
		return malformed(in)
	}
	switch whole, distinct := out.check(); {
	case !whole:
		return malformed(in)
	case !distinct:
		return alert.Errorf(alert.DecodeError, "%v has the same extension twice", in)
	}
	return nil
}

// readLastExtensions reads the extensions with which a message must end.
func readLastExtensions(s cryptobyte.String, in Type, out *Extensions) error {
	if err := readExtensions(&s, in, out); err != nil {
		return err
	}
	if !s.Empty() {
		return malformed(in)
	}
	return nil
}

func malformedExtension(t Extension, in Type) error {
	return alert.Errorf(alert.DecodeError, "malformed extension %d in %v", t, in)
}

// Unsolicited returns the error for an extension that answers nothing we sent,
// or that does not belong in its message (RFC 8446, Section 4.2).
func Unsolicited(t Extension, in Type) error {
	return alert.Errorf(alert.UnsupportedExtension, "unexpected extension %d in %v", t, in)
}

// Acceptable is what a ClientHello or a CertificateRequest says about the
// certificates that its sender would accept.
type Acceptable struct {
	Schemes     Codes // for the handshake's signature
	CertSchemes Codes // for the chain's; if absent, Schemes serves for both
	Authorities Strings
	Anchors     Strings // trust anchor IDs; Raw is nil if the extension is absent, and may be empty
	OCSP, SCT   bool

	// Held names the CA certificates that the sender has. See [Certificate.Omitted].
	Held Digests
}

// read takes in an extension if it is one of those, and skips any other.
func (a *Acceptable) read(t Extension, data *cryptobyte.String) bool {
	switch t {
	case ExtSchemes:
		return readCodes(data, 2, &a.Schemes)
	case ExtCertSchemes:
		return readCodes(data, 2, &a.CertSchemes)
	case ExtAuthorities:
		return readStrings(data, 2, &a.Authorities) > 0
	case ExtTrustAnchors:
		return readStrings(data, 1, &a.Anchors) > 0 || a.Anchors.Raw != nil && len(a.Anchors.Raw) == 0
	case ExtHeldCertificates:
		a.Held = readDigests(data) // others may use the same private number, so what is not ours is passed over
	case ExtSCT:
		a.SCT = true
		return true
	case ExtStatusRequest:
		// It is empty in a CertificateRequest. Responders and extensions that
		// a client may add do not change what we staple.
		a.OCSP = data.Empty() || (*data)[0] == StatusOCSP
		if a.OCSP && data.Skip(1) {
			var responders, extensions []byte
			return readVector(data, 2, &responders) && readVector(data, 2, &extensions)
		}
	}
	return data.Skip(len(*data))
}

// write appends the extensions that name no CA. The two messages differ in how they ask for OCSP.
func (a *Acceptable) write(b *Builder, statusRequest []byte) {
	b.list(ExtSchemes, 2, a.Schemes)
	b.list(ExtCertSchemes, 2, a.CertSchemes)
	if a.OCSP {
		b.Extension(ExtStatusRequest, statusRequest)
	}
	b.flag(ExtSCT, a.SCT)
}

func (a *Acceptable) writeCAs(b *Builder) {
	b.list(ExtAuthorities, 2, a.Authorities.Raw)
	b.list(ExtTrustAnchors, 2, a.Anchors.Raw)
	a.Held.write(b)
}

// ChainSchemes returns the schemes with which a chain may be signed (RFC 8446, Section 4.2.3).
func (a *Acceptable) ChainSchemes() Codes {
	if a.CertSchemes != nil {
		return a.CertSchemes
	}
	return a.Schemes
}
