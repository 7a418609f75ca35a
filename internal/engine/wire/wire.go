// Package wire reads and writes the handshake messages of RFC 8446, Section 4.
//
// Each message is a struct with two methods. Parse checks syntax and nothing
// else, and copies nothing: every slice in the result points into the input.
// Append writes the struct at the end of a [Builder], and returns the message.
package wire

import (
	"fmt"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
)

// Limits on what a peer may send. A message is refused from its length field.
const (
	MaxMessage            = 64 << 10
	MaxCertificateMessage = 256 << 10
	MaxCertificates       = 16
)

// MaxAuthorities bounds the names of CAs, and leaves room in their message for its other extensions.
const MaxAuthorities = MaxMessage - 1<<10

// HeaderSize is the length of a message's type and length fields.
const HeaderSize = 4

// A Type is a HandshakeType.
type Type uint8

const (
	TypeClientHello         Type = 1
	TypeServerHello         Type = 2
	TypeNewSessionTicket    Type = 4
	TypeEncryptedExtensions Type = 8
	TypeCertificate         Type = 11
	TypeCertificateRequest  Type = 13
	TypeCertificateVerify   Type = 15
	TypeFinished            Type = 20
	TypeKeyUpdate           Type = 24
	TypeMessageHash         Type = 254
)

var typeNames = map[Type]string{
	TypeClientHello:         "ClientHello",
	TypeServerHello:         "ServerHello",
	TypeNewSessionTicket:    "NewSessionTicket",
	TypeEncryptedExtensions: "EncryptedExtensions",
	TypeCertificate:         "Certificate",
	TypeCertificateRequest:  "CertificateRequest",
	TypeCertificateVerify:   "CertificateVerify",
	TypeFinished:            "Finished",
	TypeKeyUpdate:           "KeyUpdate",
}

func (t Type) String() string {
	if name, ok := typeNames[t]; ok {
		return name
	}
	return fmt.Sprintf("handshake message of type %d", uint8(t))
}

// A Message is one whole handshake message, header included.
type Message []byte

// Type returns the message's type.
func (m Message) Type() Type { return Type(m[0]) }

// Body returns what follows the header.
func (m Message) Body() []byte { return m[HeaderSize:] }

// Size returns the whole length of the message that starts with header, or an
// error if that is beyond the limit for its type.
func Size(header []byte) (int, error) {
	t, n := Type(header[0]), int(header[1])<<16|int(header[2])<<8|int(header[3])
	limit := MaxMessage
	if t == TypeCertificate {
		limit = MaxCertificateMessage
	}
	if n > limit {
		return 0, alert.Errorf(alert.IllegalParameter, "%v is %d bytes, over the limit of %d", t, n, limit)
	}
	return HeaderSize + n, nil
}

// AppendFinished writes the message of RFC 8446, Section 4.4.4. Its body is the
// MAC alone, so there is nothing to parse.
func AppendFinished(b *Builder, mac []byte) Message {
	message := b.OpenMessage(TypeFinished)
	b.Raw(mac)
	return b.CloseMessage(message)
}

func malformed(t Type) error { return alert.Errorf(alert.DecodeError, "malformed %v", t) }
