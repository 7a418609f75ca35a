package wire

import (
	"bytes"
	"cmp"
	"crypto/tls"

	"golang.org/x/crypto/cryptobyte"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
)

// A ClientHello is the message of RFC 8446, Section 4.1.2, or that of an
// earlier version. A slice is nil if its extension is absent.
type ClientHello struct {
	LegacyVersion uint16
	Random        []byte
	SessionID     []byte
	CipherSuites  Codes
	Compression   []byte

	Acceptable
	ServerName     []byte
	Versions       Codes
	Groups         Codes
	PointFormats   []byte
	KeyShares      Tagged[tls.CurveID]
	ALPN           Strings
	Cookie         []byte
	QUICParameters []byte
	EarlyData      bool
	ECH            []byte // the content of encrypted_client_hello; see [OuterECH]
	Padding        []byte // RFC 7685
	PSKModes       []byte
	PSKs           []PSK

	// Append writes these as they are, for extensions that have no field above.
	Others Extensions

	// Parse sets these, and Append passes over them.
	Extensions  Extensions // all of them, as they came
	BindersSize int        // how much of the message's end the binders do not cover
}

// A PSK is one pre-shared key that a client offers.
type PSK struct {
	Identity []byte
	Age      uint32 // obfuscated
	Binder   []byte
}

// ocspFromAny asks for a stapled response, and names no responders and no extensions.
var ocspFromAny = []byte{StatusOCSP, 0, 0, 0, 0}

// Append writes h.
func (h *ClientHello) Append(b *Builder) Message {
	message := b.OpenMessage(TypeClientHello)
	b.Uint16(h.LegacyVersion)
	b.Raw(h.Random)
	b.Bytes(1, h.SessionID)
	b.Bytes(2, h.CipherSuites)
	b.Bytes(1, h.Compression)

	extensions := b.Open(2)
	h.writeServerName(b)
	h.writeCAs(b)
	b.list(ExtVersions, 1, h.Versions)
	b.list(ExtPointFormats, 1, h.PointFormats)
	b.Raw(h.Others)
	b.list(ExtALPN, 2, h.ALPN.Raw)
	h.Acceptable.write(b, ocspFromAny)
	b.opaque(ExtQUICParameters, h.QUICParameters)
	b.list(ExtCookie, 2, h.Cookie)
	b.list(ExtGroups, 2, h.Groups)
	b.list(ExtKeyShare, 2, h.KeyShares)
	b.list(ExtPSKModes, 1, h.PSKModes)
	b.flag(ExtEarlyData, h.EarlyData)
	b.opaque(ExtPadding, h.Padding)
	b.opaque(ExtECH, h.ECH)
	h.writePSKs(b) // which must come last
	b.Close(extensions)
	return b.CloseMessage(message)
}

func (h *ClientHello) writeServerName(b *Builder) {
	if len(h.ServerName) == 0 {
		return
	}
	extension := b.OpenExtension(ExtServerName)
	names := b.Open(2)
	b.Uint8(0) // a host name
	b.Bytes(2, h.ServerName)
	b.Close(names, extension)
}

func (h *ClientHello) writePSKs(b *Builder) {
	if len(h.PSKs) == 0 {
		return
	}
	extension := b.OpenExtension(ExtPreSharedKey)
	identities := b.Open(2)
	for _, psk := range h.PSKs {
		b.Bytes(2, psk.Identity)
		b.Uint32(psk.Age)
	}
	b.Close(identities)
	binders := b.Open(2)
	for _, psk := range h.PSKs {
		b.Bytes(1, psk.Binder)
	}
	b.Close(binders, extension)
}

// Parse fills h from m. It returns the first fault, but reads on past a faulty extension,
// so that a hello which is left to crypto/tls cannot hide a long list behind one.
func (h *ClientHello) Parse(m Message) (err error) {
	*h = ClientHello{}
	s := cryptobyte.String(m.Body())
	if !s.ReadUint16(&h.LegacyVersion) || !s.ReadBytes(&h.Random, 32) ||
		!readVector(&s, 1, &h.SessionID) || len(h.SessionID) > 32 ||
		!readCodes(&s, 2, &h.CipherSuites) || !readFilled(&s, 1, &h.Compression) {
		return malformed(TypeClientHello)
	}
	if s.Empty() {
		return nil // before TLS 1.3, extensions are optional
	}
	if err := readLastExtensions(s, TypeClientHello, &h.Extensions); err != nil {
		return err
	}
	for t, data := range h.Extensions.All() {
		switch {
		case h.PSKs != nil:
			return cmp.Or(err, alert.Errorf(alert.IllegalParameter, "pre_shared_key is not the last extension"))
		case t == ExtKeyShare:
			err = cmp.Or(err, h.readKeyShares(data))
		case t == ExtPreSharedKey:
			err = cmp.Or(err, h.readPSKs(data))
		case !h.read(t, &data) || !data.Empty():
			err = cmp.Or(err, malformedExtension(t, TypeClientHello))
		}
	}
	return err
}

func (h *ClientHello) read(t Extension, data *cryptobyte.String) bool {
	switch t {
	case ExtServerName:
		return h.readServerName(data)
	case ExtVersions:
		return readCodes(data, 1, &h.Versions)
	case ExtGroups:
		return readCodes(data, 2, &h.Groups)
	case ExtPointFormats:
		return readFilled(data, 1, &h.PointFormats)
	case ExtALPN:
		return readStrings(data, 1, &h.ALPN) > 0
	case ExtCookie:
		return readFilled(data, 2, &h.Cookie)
	case ExtPSKModes:
		return readFilled(data, 1, &h.PSKModes)
	case ExtQUICParameters:
		return data.ReadBytes(&h.QUICParameters, len(*data))
	case ExtPadding:
		return data.ReadBytes(&h.Padding, len(*data))
	case ExtECH:
		return data.ReadBytes(&h.ECH, len(*data))
	case ExtEarlyData:
		h.EarlyData = true
		return true
	}
	return h.Acceptable.read(t, data)
}

// readServerName wants at most one host name, without a trailing dot (RFC 6066, Section 3).
func (h *ClientHello) readServerName(data *cryptobyte.String) bool {
	var names cryptobyte.String
	if !readFilled(data, 2, &names) {
		return false
	}
	for !names.Empty() {
		var kind uint8
		var name []byte
		if !names.ReadUint8(&kind) || !readFilled(&names, 2, &name) {
			return false
		}
		if kind == 0 {
			if h.ServerName != nil || bytes.HasSuffix(name, []byte(".")) {
				return false
			}
			h.ServerName = name
		}
	}
	return true
}

func (h *ClientHello) readKeyShares(data cryptobyte.String) error {
	if !readVector(&data, 2, &h.KeyShares) || !data.Empty() {
		return malformedExtension(ExtKeyShare, TypeClientHello)
	}
	whole, distinct := h.KeyShares.check()
	for _, share := range h.KeyShares.All() {
		whole = whole && !share.Empty()
	}
	switch {
	case !whole:
		return malformedExtension(ExtKeyShare, TypeClientHello)
	case !distinct:
		return alert.Errorf(alert.IllegalParameter, "ClientHello has two key shares for one group")
	}
	return nil
}

func (h *ClientHello) readPSKs(data cryptobyte.String) error {
	var identities cryptobyte.String
	var binders Strings
	if !readFilled(&data, 2, &identities) {
		return malformedExtension(ExtPreSharedKey, TypeClientHello)
	}
	h.BindersSize = len(data)
	count := readStrings(&data, 1, &binders)
	if count == 0 || !data.Empty() {
		return malformedExtension(ExtPreSharedKey, TypeClientHello)
	}
	for !identities.Empty() {
		var psk PSK
		if !readFilled(&identities, 2, &psk.Identity) || !identities.ReadUint32(&psk.Age) {
			return malformedExtension(ExtPreSharedKey, TypeClientHello)
		}
		h.PSKs = append(h.PSKs, psk)
	}
	if count != len(h.PSKs) {
		return alert.Errorf(alert.IllegalParameter, "ClientHello has %d binders for %d pre-shared keys", count, len(h.PSKs))
	}
	rest := cryptobyte.String(binders.Raw)
	for i := range h.PSKs {
		readVector(&rest, 1, &h.PSKs[i].Binder)
	}
	return nil
}
