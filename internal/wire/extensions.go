package wire

import (
	"golang.org/x/crypto/cryptobyte"

	"github.com/hybridtls/hybridtls/internal/alert"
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
	ExtPreSharedKey   Extension = 41
	ExtEarlyData      Extension = 42
	ExtVersions       Extension = 43
	ExtCookie         Extension = 44
	ExtPSKModes       Extension = 45
	ExtAuthorities    Extension = 47
	ExtCertSchemes    Extension = 50
	ExtKeyShare       Extension = 51
	ExtQUICParameters Extension = 57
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

// Wishes is what a ClientHello or a CertificateRequest says about the
// certificate that its sender would accept.
type Wishes struct {
	Schemes     Codes // for the handshake's signature
	CertSchemes Codes // for the chain's; if absent, Schemes serves for both
	Authorities Strings
	OCSP, SCT   bool
}

// read takes in an extension if it is one of the wishes, and skips any other.
func (w *Wishes) read(t Extension, data *cryptobyte.String) bool {
	switch t {
	case ExtSchemes:
		return readCodes(data, 2, &w.Schemes)
	case ExtCertSchemes:
		return readCodes(data, 2, &w.CertSchemes)
	case ExtAuthorities:
		return readStrings(data, 2, &w.Authorities) > 0
	case ExtSCT:
		w.SCT = true
		return true
	case ExtStatusRequest:
		// It is empty in a CertificateRequest. Responders and extensions that
		// a client may add do not change what we staple.
		if w.OCSP = data.Empty() || (*data)[0] == StatusOCSP; w.OCSP && data.Skip(1) {
			var responders, extensions []byte
			return readVector(data, 2, &responders) && readVector(data, 2, &extensions)
		}
	}
	return data.Skip(len(*data))
}
