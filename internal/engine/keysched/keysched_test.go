package keysched

import (
	"bytes"
	"crypto/hkdf"
	"crypto/hmac"
	"strings"
	"testing"

	"golang.org/x/crypto/cryptobyte"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

func same(t *testing.T, what string, got Value, want []byte) {
	t.Helper()
	if !bytes.Equal(got.Bytes(), want) {
		t.Errorf("%s is %x, want %x", what, got.Bytes(), want)
	}
}

// expandLabel is HKDF-Expand-Label on the standard library.
func expandLabel(t *testing.T, s *Suite, secret []byte, label string, context []byte, size int) []byte {
	var info cryptobyte.Builder
	info.AddUint16(uint16(size))
	for _, field := range []string{"tls13 " + label, string(context)} {
		info.AddUint8LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes([]byte(field)) })
	}
	out := Must(hkdf.Expand(s.NewHash, secret, string(info.BytesOrPanic()), size))
	return out
}

func TestAgainstStandardLibrary(t *testing.T) {
	for _, s := range aesFirst {
		secret, digest := RandomBytes(s.HashSize), RandomBytes(s.HashSize)
		for size := 1; size < 400; size++ { // across each block boundary, and the end of mac's buffer
			input := RandomBytes(size)
			want := Must(hkdf.Extract(s.NewHash, input, secret))
			same(t, "extract", s.extract(NewValue(secret), input).secret, want)
			nonce := input[:size%256]
			same(t, "ticket key", s.TicketKey(NewValue(secret), nonce), expandLabel(t, s, secret, "resumption", nonce, s.HashSize))
		}
		key, iv := s.TrafficKey(NewValue(secret))
		same(t, "key", key, expandLabel(t, s, secret, "key", nil, s.KeySize))
		same(t, "iv", iv, expandLabel(t, s, secret, "iv", nil, 12))
		same(t, "update", s.Update(NewValue(secret)), expandLabel(t, s, secret, "traffic upd", nil, s.HashSize))
		mac := hmac.New(s.NewHash, expandLabel(t, s, secret, "finished", nil, s.HashSize))
		mac.Write(digest)
		same(t, "Finished", s.Finished(NewValue(secret), NewValue(digest)), mac.Sum(nil))
	}
}

func TestExport(t *testing.T) {
	for _, s := range aesFirst {
		secret, longest, most := RandomBytes(s.HashSize), strings.Repeat("x", 249), 255*s.HashSize
		context := s.NewHash()
		empty := context.Sum(nil)
		context.Write([]byte("context"))
		for _, size := range []int{1, s.HashSize + 1, most} {
			want := expandLabel(t, s, expandLabel(t, s, secret, longest, empty, s.HashSize), "exporter", context.Sum(nil), size)
			if got, err := s.Export(NewValue(secret), longest, []byte("context"), size); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%d bytes under suite %#x are wrong; error: %v", size, s.ID, err)
			}
		}
		for label, size := range map[string]int{longest + "x": 1, "negative": -1, "large": most + 1} {
			if _, err := s.Export(NewValue(secret), label, nil, size); err == nil {
				t.Errorf("exported %d bytes under a label of %d", size, len(label))
			}
		}
	}
}

func TestTraces(t *testing.T) {
	testenv.EachTrace(t, func(t *testing.T, trace *testenv.Trace) {
		secrets := trace.Secrets
		early := aes128.Start(secrets["psk"])
		handshake := early.Next(secrets["ecdh_shared"])
		main := handshake.Next(nil)
		derive := func(k Schedule, label Label, name string) {
			same(t, name, k.Derive(label, NewValue(trace.Transcripts[name])), secrets[name])
		}
		derive(handshake, ClientHandshake, "client_handshake_traffic")
		derive(handshake, ServerHandshake, "server_handshake_traffic")
		derive(main, ClientApplication, "client_application_traffic")
		derive(main, ServerApplication, "server_application_traffic")
		derive(main, Exporter, "exporter_master")
		derive(main, Resumption, "resumption_master")
		for name, want := range trace.TrafficKeys {
			key, iv := aes128.TrafficKey(NewValue(secrets[name]))
			same(t, name+" key", key, want.Key)
			same(t, name+" iv", iv, want.IV)
		}
		if secrets["psk"] != nil {
			derive(early, ClientEarly, "client_early_traffic")
			same(t, "binder", early.Binder(NewValue(trace.Transcripts["binder"])), secrets["binder"])
			issuer := testenv.ReadTrace(t, "simple-1rtt").Secrets["resumption_master"]
			same(t, "psk", aes128.TicketKey(NewValue(issuer), []byte{0, 0}), secrets["psk"])
		}
	})
}

func TestDerivingAllocatesNothing(t *testing.T) {
	for _, s := range aesFirst {
		shared := RandomBytes(64)
		if n := testing.AllocsPerRun(10, func() { s.TrafficKey(s.Start(nil).Next(shared).Derive(ClientHandshake, s.Digest(shared))) }); n > 0 {
			t.Errorf("suite %#x allocates %v times", s.ID, n)
		}
	}
}
