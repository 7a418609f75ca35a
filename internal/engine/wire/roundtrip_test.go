package wire

import (
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"testing"
)

// A source draws random messages. Each optional field is there half of the time.
type source struct{ *rand.Rand }

func (s source) coin() bool     { return s.IntN(2) == 0 }
func (s source) uint16() uint16 { return uint16(1 + s.IntN(1<<16-1)) }

func (s source) bytes(low, high int) []byte {
	b := make([]byte, low+s.IntN(high-low+1))
	for i := range b {
		b[i] = 'a' + byte(s.IntN(26))
	}
	return b
}

func (s source) maybe(b []byte) []byte {
	if s.coin() {
		return nil
	}
	return b
}

func (s source) codes() (c Codes) {
	for range 1 + s.IntN(20) {
		c = c.With(s.uint16())
	}
	return c
}

func (s source) items(low, high int) (items [][]byte) {
	for range low + s.IntN(high-low+1) {
		items = append(items, s.bytes(1, 255))
	}
	return items
}

func (s source) strings(width int) Strings {
	list, err := NewStrings(width, s.items(0, 3))
	if err != nil {
		panic(err)
	}
	return list
}

func (s source) acceptable() Acceptable {
	return Acceptable{Schemes: s.codes(), CertSchemes: s.maybe(s.codes()), Authorities: s.strings(2), OCSP: s.coin(), SCT: s.coin(), Held: s.maybe(s.bytes(24, 24))}
}

func (s source) clientHello() ClientHello {
	h := ClientHello{
		LegacyVersion: s.uint16(), Random: s.bytes(32, 32), SessionID: s.bytes(0, 32), CipherSuites: s.codes(), Compression: s.bytes(1, 3),
		Acceptable: s.acceptable(), ServerName: s.maybe(s.bytes(1, 300)), Versions: s.maybe(s.codes()), Groups: s.maybe(s.codes()),
		PointFormats: s.maybe(s.bytes(1, 3)), ALPN: s.strings(1), Cookie: s.maybe(s.bytes(1, 300)),
		QUICParameters: s.maybe(s.bytes(0, 2)), EarlyData: s.coin(), PSKModes: s.maybe(s.bytes(1, 2)),
		ECH: s.maybe(s.bytes(1, 99)), Padding: s.maybe(s.bytes(0, 99)),
	}
	if s.coin() {
		h.KeyShares = Tagged[tls.CurveID]{}
		for group, share := range s.items(0, 3) {
			h.KeyShares = h.KeyShares.With(tls.CurveID(group), share)
		}
	}
	for _, identity := range s.items(0, 3) {
		h.PSKs = append(h.PSKs, PSK{identity, s.Uint32(), s.bytes(32, 48)})
	}
	return h
}

func (s source) serverHello() ServerHello {
	h := ServerHello{
		LegacyVersion: s.uint16(), Random: s.bytes(32, 32), Retry: s.coin(), SessionID: s.bytes(0, 32),
		CipherSuite: s.uint16(), Compression: uint8(s.IntN(2)), Version: s.uint16(), HasGroup: s.coin(),
	}
	if h.HasGroup {
		h.Group = tls.CurveID(s.uint16())
	}
	if h.Retry {
		h.Random, h.Cookie, h.ECH = RetryRandom[:], s.maybe(s.bytes(1, 300)), s.maybe(s.bytes(8, 8))
		return h
	}
	if h.HasGroup {
		h.Share = s.bytes(1, 2000)
	}
	if s.coin() {
		h.HasPSK, h.PSK = true, s.uint16()
	}
	return h
}

func (s source) ticket() NewSessionTicket {
	t := NewSessionTicket{Lifetime: s.Uint32(), AgeAdd: s.Uint32(), Nonce: s.bytes(0, 8), Ticket: s.bytes(1, 600)}
	if s.coin() {
		t.EarlyData, t.MaxEarlyData = true, s.Uint32()
	}
	return t
}

// roundTrip checks that Parse undoes Append, down to which slices are nil.
func roundTrip[T any, P interface {
	*T
	Append(*Builder) Message
	Parse(Message) error
}](t *testing.T, want T) {
	t.Helper()
	b := Builder{Buf: []byte("an earlier message")}
	m := P(&want).Append(&b)
	size, _ := Size(m)
	var got T
	if err := P(&got).Parse(m); err != nil || b.Err != nil || size != len(m) {
		t.Fatalf("%v: parsing: %v; writing: %v; %d bytes of %d", m.Type(), err, b.Err, size, len(m))
	}
	if hello, ok := any(&got).(*ClientHello); ok {
		hello.Extensions, hello.BindersSize = nil, 0
	}
	if got, want := fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want); got != want {
		t.Fatalf("wrote %s, and read %s", want, got)
	}
}

func TestRoundTrip(t *testing.T) {
	s := source{rand.New(rand.NewPCG(8446, 4))}
	for range 300 {
		roundTrip(t, s.clientHello())
		roundTrip(t, s.serverHello())
		roundTrip(t, EncryptedExtensions{s.coin(), s.maybe(s.bytes(1, 255)), s.maybe(s.bytes(0, 2)), s.coin(), s.maybe(s.bytes(1, 99)), Strings{}, false})
		roundTrip(t, CertificateRequest{Acceptable: s.acceptable()})
		roundTrip(t, Certificate{Chain: s.items(1, MaxCertificates), OCSP: s.maybe(s.bytes(1, 300)), SCTs: s.strings(2)})
		roundTrip(t, Certificate{Chain: s.items(1, 3), Omitted: s.bytes(16, 16)})
		roundTrip(t, CertificateVerify{tls.SignatureScheme(s.uint16()), s.bytes(0, 300)})
		roundTrip(t, s.ticket())
	}
	roundTrip(t, Certificate{})
}

func TestOverlongItemsAreRefused(t *testing.T) {
	if _, err := NewStrings(1, [][]byte{make([]byte, 256)}); err == nil {
		t.Error("a string of 256 bytes fits a length field of one")
	}
	var b Builder
	hello := ClientHello{KeyShares: Tagged[tls.CurveID]{}.With(tls.X25519, make([]byte, 1<<16))}
	hello.Append(&b)
	if b.Err == nil {
		t.Error("a key share of 65,536 bytes fits a hello")
	}
}
