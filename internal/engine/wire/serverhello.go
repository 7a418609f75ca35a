package wire

import (
	"crypto/sha256"
	"crypto/tls"
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// RetryRandom is the random value that makes a ServerHello a HelloRetryRequest.
var RetryRandom = sha256.Sum256([]byte("HelloRetryRequest"))

// A ServerHello is the message of RFC 8446, Section 4.1.3, or a HelloRetryRequest.
type ServerHello struct {
	LegacyVersion uint16
	Random        []byte
	Retry         bool
	SessionID     []byte
	CipherSuite   uint16
	Compression   uint8

	Version  uint16 // zero if the server chose a version before TLS 1.3
	HasGroup bool
	Group    tls.CurveID
	Share    []byte // not in a retry
	Cookie   []byte // only in a retry
	ECH      []byte // only in a retry; RFC 9849, Section 7.2.1
	HasPSK   bool
	PSK      uint16

	Tolerant bool // Parse passes over the extensions that crypto/tls does not look for
}

// Append writes h. For a retry it takes [RetryRandom] in the place of h.Random.
func (h *ServerHello) Append(b *Builder) Message {
	message := b.OpenMessage(TypeServerHello)
	b.Uint16(h.LegacyVersion)
	if h.Retry {
		b.Raw(RetryRandom[:])
	} else {
		b.Raw(h.Random)
	}
	b.Bytes(1, h.SessionID)
	b.Uint16(h.CipherSuite)
	b.Uint8(h.Compression)

	extensions := b.Open(2)
	if h.Version != 0 {
		b.number(ExtVersions, h.Version)
	}
	if h.HasGroup {
		share := b.OpenExtension(ExtKeyShare)
		b.Uint16(uint16(h.Group))
		if !h.Retry {
			b.Bytes(2, h.Share)
		}
		b.Close(share)
	}
	b.list(ExtCookie, 2, h.Cookie)
	if h.HasPSK {
		b.number(ExtPreSharedKey, h.PSK)
	}
	b.opaque(ExtECH, h.ECH) // last, where the server fills it in
	b.Close(extensions)
	return b.CloseMessage(message)
}

// Parse fills h from m. If the server chose an earlier version of TLS, it
// leaves the extensions unread.
func (h *ServerHello) Parse(m Message) error {
	s := cryptobyte.String(m.Body())
	if !s.ReadUint16(&h.LegacyVersion) || !s.ReadBytes(&h.Random, 32) ||
		!readVector(&s, 1, &h.SessionID) || len(h.SessionID) > 32 ||
		!s.ReadUint16(&h.CipherSuite) || !s.ReadUint8(&h.Compression) {
		return malformed(TypeServerHello)
	}
	h.Retry = [32]byte(h.Random) == RetryRandom
	if s.Empty() {
		return nil
	}
	var extensions Extensions
	if err := readLastExtensions(s, TypeServerHello, &extensions); err != nil {
		return err
	}
	if extensions.Find(ExtVersions) == nil {
		return nil
	}
	for t, data := range extensions.All() {
		var ok bool
		switch {
		case t == ExtVersions:
			ok = data.ReadUint16(&h.Version) && h.Version != 0
		case t == ExtKeyShare:
			h.HasGroup = true
			ok = data.ReadUint16((*uint16)(&h.Group)) && (h.Retry || readFilled(&data, 2, &h.Share))
		case t == ExtCookie && h.Retry:
			ok = readFilled(&data, 2, &h.Cookie)
		case t == ExtECH && h.Retry:
			ok = data.ReadBytes(&h.ECH, ConfirmationSize)
		case t == ExtPreSharedKey && !h.Retry:
			h.HasPSK = true
			ok = data.ReadUint16(&h.PSK)
		case h.Tolerant && !slices.Contains(neverInServerHello, t):
			continue
		default:
			return Unsolicited(t, TypeServerHello)
		}
		if !ok || !data.Empty() {
			return malformedExtension(t, TypeServerHello)
		}
	}
	return nil
}

var neverInServerHello = []Extension{ExtStatusRequest, ExtSessionTicket, ExtExtendedSecret, ExtRenegotiation, ExtALPN, ExtSCT, ExtCookie, ExtECH}

// Downgraded reports whether the server says, in its random value, that it has
// TLS 1.3 and was not offered it (RFC 8446, Section 4.1.3).
func (h *ServerHello) Downgraded() bool {
	return string(h.Random[24:31]) == "DOWNGRD" && h.Random[31] <= 1
}

// EncryptedExtensions is the message of RFC 8446, Section 4.3.1.
type EncryptedExtensions struct {
	ServerName     bool
	ALPN           []byte
	QUICParameters []byte
	EarlyData      bool
	RetryConfigs   []byte  // an ECHConfigList, with its length
	Anchors        Strings // the trust anchor IDs that the server has chains for

	Tolerant bool // Parse passes over the extensions that we do not use
}

// Append writes e.
func (e *EncryptedExtensions) Append(b *Builder) Message {
	message := b.OpenMessage(TypeEncryptedExtensions)
	extensions := b.Open(2)
	b.flag(ExtServerName, e.ServerName)
	if len(e.ALPN) > 0 {
		extension := b.OpenExtension(ExtALPN)
		names := b.Open(2)
		b.Bytes(1, e.ALPN)
		b.Close(names, extension)
	}
	b.opaque(ExtQUICParameters, e.QUICParameters)
	b.flag(ExtEarlyData, e.EarlyData)
	b.opaque(ExtECH, e.RetryConfigs)
	b.list(ExtTrustAnchors, 2, e.Anchors.Raw)
	b.Close(extensions)
	return b.CloseMessage(message)
}

// Parse fills e from m.
func (e *EncryptedExtensions) Parse(m Message) error {
	var extensions Extensions
	if err := readLastExtensions(m.Body(), TypeEncryptedExtensions, &extensions); err != nil {
		return err
	}
	for t, data := range extensions.All() {
		ok := true
		switch t {
		case ExtServerName:
			e.ServerName = true
		case ExtEarlyData:
			e.EarlyData = true
		case ExtGroups: // a hint for later connections, which we do not take
			if e.Tolerant {
				continue
			}
			ok = readCodes(&data, 2, new(Codes))
		case ExtALPN:
			var names Strings
			ok = readStrings(&data, 1, &names) == 1
			if ok {
				e.ALPN = names.Raw[1:]
			}
		case ExtECH:
			ok = data.ReadBytes(&e.RetryConfigs, len(data))
		case ExtTrustAnchors:
			ok = readStrings(&data, 1, &e.Anchors) > 0
		case ExtQUICParameters:
			ok = data.ReadBytes(&e.QUICParameters, len(data))
		default:
			if e.Tolerant {
				continue
			}
			return Unsolicited(t, TypeEncryptedExtensions)
		}
		if !ok || !data.Empty() {
			return malformedExtension(t, TypeEncryptedExtensions)
		}
	}
	return nil
}
