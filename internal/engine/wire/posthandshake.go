package wire

import (
	"golang.org/x/crypto/cryptobyte"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
)

// A NewSessionTicket is the message of RFC 8446, Section 4.6.1.
type NewSessionTicket struct {
	Lifetime     uint32 // seconds
	AgeAdd       uint32
	Nonce        []byte
	Ticket       []byte
	EarlyData    bool
	MaxEarlyData uint32
}

// Append writes t.
func (t *NewSessionTicket) Append(b *Builder) Message {
	message := b.OpenMessage(TypeNewSessionTicket)
	b.Uint32(t.Lifetime)
	b.Uint32(t.AgeAdd)
	b.Bytes(1, t.Nonce)
	b.Bytes(2, t.Ticket)
	extensions := b.Open(2)
	if t.EarlyData {
		extension := b.OpenExtension(ExtEarlyData)
		b.Uint32(t.MaxEarlyData)
		b.Close(extension)
	}
	b.Close(extensions)
	return b.CloseMessage(message)
}

// Parse fills t from m.
func (t *NewSessionTicket) Parse(m Message) error {
	s := cryptobyte.String(m.Body())
	if !s.ReadUint32(&t.Lifetime) || !s.ReadUint32(&t.AgeAdd) ||
		!readVector(&s, 1, &t.Nonce) || !readFilled(&s, 2, &t.Ticket) {
		return malformed(TypeNewSessionTicket)
	}
	var extensions Extensions
	if err := readLastExtensions(s, TypeNewSessionTicket, &extensions); err != nil {
		return err
	}
	if data := cryptobyte.String(extensions.Find(ExtEarlyData)); data != nil {
		t.EarlyData = true
		if !data.ReadUint32(&t.MaxEarlyData) || !data.Empty() {
			return malformedExtension(ExtEarlyData, TypeNewSessionTicket)
		}
	}
	return nil
}

// KeyUpdate is the message of RFC 8446, Section 4.6.3, that asks for nothing in return.
var KeyUpdate = Message{byte(TypeKeyUpdate), 0, 0, 1, 0}

// ParseKeyUpdate reports whether the sender of m wants us to update our keys too.
func ParseKeyUpdate(m Message) (requested bool, err error) {
	body := m.Body()
	if len(body) != 1 {
		return false, malformed(TypeKeyUpdate)
	}
	if body[0] > 1 {
		return false, alert.Errorf(alert.IllegalParameter, "KeyUpdate has the unknown request %d", body[0])
	}
	return body[0] == 1, nil
}
