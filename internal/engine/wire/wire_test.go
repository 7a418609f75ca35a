package wire

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

// message builds a message from hexadecimal, in which 1( ), 2( ) and 3( )
// enclose a vector with a length field of that many bytes.
func message(t Type, text string) Message {
	var b Builder
	open := []Vector{b.OpenMessage(t)}
	for word := range strings.FieldsSeq(strings.NewReplacer("(", "( ", ")", " ) ").Replace(text)) {
		switch last := len(open) - 1; word[len(word)-1] {
		case '(':
			open = append(open, b.Open(int(word[0]-'0')))
		case ')':
			b.Close(open[last])
			open = open[:last]
		default:
			raw, err := hex.DecodeString(word)
			if err != nil {
				panic(err)
			}
			b.Raw(raw)
		}
	}
	return b.CloseMessage(open[0])
}

var helloStart = "0303 " + strings.Repeat("00", 32)

func clientHello(extensions string) Message {
	return message(TypeClientHello, helloStart+" 1() 2(1301) 1(00) 2("+extensions+")")
}

func serverHello(extensions string) Message {
	return message(TypeServerHello, helloStart+" 1() 1301 00 2(002b 2(0304) "+extensions+")")
}

func certificates(n int) Message {
	return message(TypeCertificate, "1() 3("+strings.Repeat("3(30) 2() ", n)+")")
}

const onePSK = "0029 2(2(2(aa) 00000001) 2(1(bbbb)))"

var wellFormed = []Message{
	clientHello(`0000 2(2(00 2(61))) 002b 2(1(0304)) 000a 2(2(001d)) 000b 2(1(00)) 0033 2(2(001d 2(09))) 0010 2(2(1(6832)))
		000d 2(2(0403)) 0032 2(2(0401)) 002f 2(2(2(30))) 0005 2(01 2() 2()) 0012 2() 002c 2(2(cc)) 0039 2() 002a 2()
		002d 2(1(01)) 7a7a 2(00) ` + onePSK),
	serverHello("0033 2(001d 2(09)) 0029 2(0000)"),
	message(TypeServerHello, fmt.Sprintf("0303 %x 1() 1301 00 2(002b 2(0304) 0033 2(0017) 002c 2(2(cc)))", RetryRandom)),
	message(TypeEncryptedExtensions, "2(0000 2() 000a 2(2(001d)) 0010 2(2(1(6832))) 0039 2(01) 002a 2())"),
	message(TypeCertificateRequest, "1() 2(000d 2(2(0403)) 002f 2(2(2(30))) 0005 2() 7a7a 2())"),
	message(TypeCertificate, "1() 3(3(30) 2(0005 2(01 3(aa)) 0012 2(2(2(bb)))) 3(31) 2())"),
	certificates(MaxCertificates),
	message(TypeCertificateVerify, "0403 2(aa)"),
	message(TypeNewSessionTicket, "00000001 00000002 1(00) 2(aa) 2(002a 2(ffffffff) 7a7a 2())"),
	KeyUpdate,
}

func parse(m Message) error {
	switch m.Type() {
	case TypeClientHello:
		return new(ClientHello).Parse(m)
	case TypeServerHello:
		return new(ServerHello).Parse(m)
	case TypeEncryptedExtensions:
		return new(EncryptedExtensions).Parse(m)
	case TypeCertificateRequest:
		return new(CertificateRequest).Parse(m)
	case TypeCertificate:
		return new(Certificate).Parse(m)
	case TypeCertificateVerify:
		return new(CertificateVerify).Parse(m)
	case TypeNewSessionTicket:
		return new(NewSessionTicket).Parse(m)
	}
	_, err := ParseKeyUpdate(m)
	return err
}

func TestClientHelloFields(t *testing.T) {
	var h ClientHello
	err := h.Parse(wellFormed[0])
	got := fmt.Sprintf("%s %x %x %x %s %x %x %x %x %x %v", h.ServerName, h.Versions, h.Groups, h.KeyShares.Find(0x1d), h.ALPN.Clone(),
		h.Schemes, h.CertSchemes, h.Authorities.Clone(), h.Cookie, h.PSKs, []any{h.BindersSize, h.OCSP, h.SCT, h.EarlyData, h.QUICParameters != nil})
	if want := "a 0304 001d 09 [h2] 0403 0401 [30] cc [{aa 1 bbbb}] [5 true true true true]"; err != nil || got != want {
		t.Errorf("parsed %s, %v; want %s", got, err, want)
	}
}

func TestCutAndExtended(t *testing.T) {
	for _, m := range wellFormed {
		if err := parse(m); err != nil {
			t.Fatalf("%v: %v", m.Type(), err)
		}
		if err := parse(append(bytes.Clone(m), 0)); !errors.Is(err, alert.DecodeError) {
			t.Errorf("%v with a trailing byte: %v", m.Type(), err)
		}
		withoutExtensions := map[Type]int{TypeClientHello: 45, TypeServerHello: 42}[m.Type()] // as before TLS 1.3
		for size := HeaderSize; size < len(m); size++ {
			if err := parse(m[:size:size]); !errors.Is(err, alert.DecodeError) && size != withoutExtensions {
				t.Errorf("%v cut to %d bytes: %v", m.Type(), size, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, messages := range map[error][]Message{
		alert.DecodeError: {
			clientHello("7a7a 2() 7a7a 2()"),
			clientHello("002b 2(1(030403))"),
			clientHello("000a 2(2())"),
			clientHello("0010 2(2(1()))"),
			clientHello("0000 2(2(00 2(612e)))"),
			clientHello("0000 2(2(00 2(61) 00 2(62)))"),
			clientHello("0033 2(2(001d 2()))"),
			clientHello("002a 2(00)"),
			clientHello("0005 2(01 09)"),
			clientHello("0029 2(2(2(aa) 00000001) 2())"),
			message(TypeClientHello, helloStart+" 1("+strings.Repeat("00", 33)+") 2(1301) 1(00)"),
			serverHello("0033 2(001d)"),
			message(TypeEncryptedExtensions, "2(0010 2(2(1(61) 1(62))))"),
			message(TypeCertificate, "1() 3(3() 2())"),
			message(TypeCertificate, "1() 3(3(30) 2() 3(31) 2(0012 2(2())))"),
			message(TypeNewSessionTicket, "00000001 00000002 1() 2() 2()"),
		},
		alert.IllegalParameter: {
			clientHello(onePSK + " 7a7a 2()"),
			clientHello("0029 2(2(2(aa) 00000001) 2(1(bb) 1(bb)))"),
			clientHello("0033 2(2(001d 2(09) 001d 2(09)))"),
			message(TypeCertificate, "1(00) 3()"),
			message(TypeCertificateRequest, "1(00) 2(000d 2(2(0403)))"),
			message(TypeKeyUpdate, "02"),
		},
		alert.UnsupportedExtension: {
			serverHello("002c 2(2(cc))"),
			serverHello("0010 2(2(1(61)))"),
			message(TypeEncryptedExtensions, "2(7a7a 2())"),
			message(TypeCertificate, "1() 3(3(30) 2(7a7a 2()))"),
		},
		alert.MissingExtension: {message(TypeCertificateRequest, "1() 2()")},
		alert.BadCertificate:   {certificates(MaxCertificates + 1)},
	} {
		for _, m := range messages {
			if err := parse(m); !errors.Is(err, want) {
				t.Errorf("%x: %v, want %v", []byte(m), err, want)
			}
		}
	}
}

func TestBuilderRefusesOverlongVectors(t *testing.T) {
	for width, limit := range map[int]int{1: 255, 2: 65535} {
		var b Builder
		if b.Bytes(width, make([]byte, limit)); b.Err != nil {
			t.Error(b.Err)
		}
		if b.Bytes(width, make([]byte, limit+1)); b.Err == nil {
			t.Errorf("%d bytes fit a length field of %d", limit+1, width)
		}
	}
}

func TestTraces(t *testing.T) {
	testenv.EachTrace(t, func(t *testing.T, trace *testenv.Trace) {
		for _, m := range trace.Messages {
			var want error
			switch m.Type {
			case "Finished", "EndOfEarlyData":
				continue
			case "EncryptedExtensions":
				want = alert.UnsupportedExtension // record_size_limit, which we never offer
			}
			if size, _ := Size(m.Bytes); size != len(m.Bytes) {
				t.Errorf("%s has size %d, want %d", m.Type, size, len(m.Bytes))
			}
			if err := parse(Message(m.Bytes)); !errors.Is(err, want) {
				t.Errorf("%s: %v, want %v", m.Type, err, want)
			}
		}
	})
}

// FuzzMessage covers every parser: the first byte picks one.
func FuzzMessage(f *testing.F) {
	for _, m := range wellFormed {
		f.Add([]byte(m))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		if len(input) < HeaderSize {
			return
		}
		m := Message(bytes.Clone(input))
		err := parse(m)
		if _, ok := err.(*alert.Error); err != nil && !ok || !bytes.Equal(m, input) {
			t.Fatalf("parsing changed its input, or has no alert: %v", err)
		}
		var h ClientHello
		if m.Type() != TypeClientHello || h.Parse(m) != nil || h.PSKs == nil {
			return
		}
		var binders Builder // what the binder does not cover must be the binders and no more
		list := binders.Open(2)
		for _, psk := range h.PSKs {
			binders.Bytes(1, psk.Binder)
		}
		if binders.Close(list); !bytes.Equal(m[len(m)-h.BindersSize:], binders.Buf) {
			t.Errorf("the last %d bytes are not the binders", h.BindersSize)
		}
	})
}
