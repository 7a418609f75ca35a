package wire

import (
	"bytes"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func parsedHello(t testing.TB, h ClientHello) (m Message, parsed *ClientHello) {
	m, parsed = h.Append(new(Builder)), new(ClientHello)
	Succeed(parsed.Parse(m))
	return m, parsed
}

func TestInnerHelloRoundTrip(t *testing.T) {
	s := source{rand.New(rand.NewPCG(9849, 5))}
	for range 300 {
		hello := s.clientHello()
		inner, _ := parsedHello(t, hello)
		hello.ServerName, hello.Authorities, hello.PSKs, hello.Padding = []byte("public"), Strings{}, nil, s.maybe(s.bytes(0, 9))
		_, outer := parsedHello(t, hello)
		encoded := EncodeInner(inner)
		got, err := DecodeInner(append(encoded, make([]byte, s.IntN(9))...), outer)
		if err != nil || !bytes.Equal(got, inner) || len(hello.KeyShares) > 50 && bytes.Contains(encoded, hello.KeyShares) {
			t.Fatalf("%v: %x came back from %x as %x", err, inner, encoded, got)
		}
	}
}

func encodedInner(sessionID string, extensions Extensions, padding string) []byte {
	var b Builder
	f := frame{start: make([]byte, 34), sessionID: []byte(sessionID), suites: []byte{0x13, 1}, methods: []byte{0}}
	list := f.open(&b)
	b.Raw(extensions)
	b.Close(list)
	return append(b.Buf, padding...)
}

func referringTo(types ...Extension) Extensions {
	return Extensions{}.With(ExtOuterList, append([]byte{byte(2 * len(types))}, Encode(types)...))
}

var largeOuter = &ClientHello{Extensions: Extensions{}.With(ExtGroups, make([]byte, 30000)).With(ExtKeyShare, []byte{1}).With(ExtECH, []byte{0})}

func TestBadInnerHellos(t *testing.T) {
	good := referringTo(ExtGroups, ExtKeyShare)
	for name, test := range map[string]struct {
		encoded []byte
		want    tls.AlertError
	}{
		"good":                {encodedInner("", good, "\x00\x00"), 0},
		"padding":             {encodedInner("", good, "\x00\x01"), alert.IllegalParameter},
		"session ID":          {encodedInner("a", good, ""), alert.DecodeError},
		"cut short":           {encodedInner("", good, "")[:45], alert.DecodeError},
		"missing":             {encodedInner("", referringTo(ExtALPN), ""), alert.IllegalParameter},
		"out of order":        {encodedInner("", referringTo(ExtKeyShare, ExtGroups), ""), alert.IllegalParameter},
		"repeated":            {encodedInner("", referringTo(slices.Repeat([]Extension{ExtGroups}, 127)...), ""), alert.IllegalParameter},
		"itself":              {encodedInner("", referringTo(ExtECH), ""), alert.IllegalParameter},
		"no references":       {encodedInner("", referringTo(), ""), alert.DecodeError},
		"many lists":          {encodedInner("", bytes.Repeat(good, 1000), ""), alert.DecodeError},
		"too long when whole": {encodedInner("", good.With(ExtPadding, make([]byte, 40000)), ""), alert.DecodeError},
	} {
		_, err := DecodeInner(test.encoded, largeOuter)
		if got, _ := errors.AsType[tls.AlertError](err); got != test.want || (err == nil) != (test.want == 0) {
			t.Errorf("%s: error is %v, want the alert %v", name, err, test.want)
		}
	}
}

func FuzzInnerHello(f *testing.F) {
	f.Add(encodedInner("", referringTo(ExtGroups, ExtKeyShare).With(ExtECH, InnerECH), "\x00"))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		m, err := DecodeInner(encoded, largeOuter)
		if _, ok := err.(*alert.Error); err != nil && !ok || len(m) > HeaderSize+len(encoded)+len(largeOuter.Extensions) {
			t.Errorf("%d bytes became %d, with the error %v", len(encoded), len(m), err)
		}
	})
}

// Whatever parses is written again as it came.
func FuzzECHFields(f *testing.F) {
	var config, list Builder
	(&ECHConfig{ID: 1, KEM: 32, PublicKey: []byte("key"), Suites: []HPKESuite{{1, 1}}, PublicName: "a", Extensions: Extensions{}.With(1, nil)}).Append(&config)
	list.Bytes(2, append([]byte{0xfe, 0x0a, 0, 1, 9}, config.Buf...))
	if configs, err := ParseECHConfigList(list.Buf); err != nil || len(configs) != 1 {
		f.Fatal(configs, err)
	}
	f.Add(list.Buf)
	f.Add([]byte{0, 0, 1, 0, 1, 7, 0, 1, 8, 0, 1, 9})
	f.Fuzz(func(t *testing.T, input []byte) {
		configs, _ := ParseECHConfigList(input)
		for _, c := range configs {
			var b Builder
			if c.Append(&b); !bytes.Equal(b.Buf, c.Raw) {
				t.Errorf("%x is written as %x", c.Raw, b.Buf)
			}
		}
		var outer OuterECH
		if outer.Parse(input) == nil {
			if written, err := outer.Bytes(); err != nil || !bytes.Equal(written, input) {
				t.Errorf("%x is written as %x: %v", input, written, err)
			}
		}
	})
}
