package falcon

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/sig/falcon/internal/gauss"
	"github.com/hybridtls/hybridtls/sig/falcon/internal/ntru"
)

func octetString(parts ...[]byte) []byte { return Must(asn1.Marshal(slices.Concat(parts...))) }

func bouncyCastle(s *Scheme, version int, private, public []byte) []byte {
	size := s.n() * s.fgBits / 8
	fields := []any{version, private[1 : 1+size], private[1+size : 1+2*size], private[1+2*size:]}
	if public != nil {
		fields = append(fields, [][]byte{public[1:]})
	}
	return Must(asn1.Marshal(fields))
}

func layouts(key *PrivateKey) map[string][]byte {
	s, private, public := key.public.scheme, key.Bytes(), key.public.Bytes()
	return map[string][]byte{
		"OQS":                      octetString(private, public),
		"OQS, no public key":       octetString(private),
		"bare":                     private,
		"bare with the public key": slices.Concat(private, public),
		"Bouncy Castle":            bouncyCastle(s, 0, private, public),
		"Bouncy Castle, no h":      bouncyCastle(s, 0, private, nil),
	}
}

func TestPrivateKeyLayouts(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *Scheme, key *PrivateKey) {
		all := layouts(key)
		if !bytes.Equal(Must(s.MarshalPrivateKey(key)), all["OQS"]) {
			t.Error("MarshalPrivateKey does not write OQS's form")
		}
		for name, b := range all {
			for _, wrong := range [][]byte{b[:len(b)-1], slices.Concat(b, []byte{0})} {
				if parsed, err := s.ParsePrivateKey(wrong); parsed != nil || err == nil {
					t.Errorf("%s is accepted with %d bytes for %d", name, len(wrong), len(b))
				}
			}
			parsed, err := s.ParsePrivateKey(b)
			clear(b) // the key must not share it
			if err != nil || !key.Equal(parsed) || !key.public.Equal(parsed.Public()) {
				t.Errorf("%s: another key, or error %v", name, err)
			}
		}
	})
}

func TestRefusedKeys(t *testing.T) {
	s, key := falcon512, testKey(falcon512)
	private, public := key.Bytes(), key.public.Bytes()
	stranger := s.generateKeyVarTime(shake([]byte{1})).public.Bytes()
	with := func(b []byte, at int, values ...byte) []byte {
		return slices.Concat(b[:at], values, b[at+len(values):])
	}
	for name, c := range map[string]struct {
		b    []byte
		want string
	}{
		"empty":                        {nil, "0 bytes, want 1281"},
		"no first byte":                {private[1:], "1280 bytes, want 1281"},
		"no first byte, public key":    {octetString(private[1:], public), "2177 bytes, want 1281, or 2178"},
		"no first byte on either":      {octetString(private[1:], public[1:]), "2176 bytes, want 1281, or 2178"},
		"other degree":                 {testKey(falcon1024).Bytes(), "2305 bytes, want 1281"},
		"other first byte":             {with(private, 0, 0x5A), "0x59"},
		"f starts with −32":            {with(private, 1, 0x80), "out of range"},
		"F ends with −128":             {with(private, 1280, 0x80), "out of range"},
		"f is zero":                    {with(private, 1, make([]byte, 384)...), "damaged"},
		"F is zero":                    {with(private, 769, make([]byte, 512)...), "damaged"},
		"another public key":           {octetString(private, stranger), "does not match"},
		"Bouncy Castle with another h": {bouncyCastle(s, 0, private, stranger), "does not match"},
		"Bouncy Castle, version 1":     {bouncyCastle(s, 1, private, public), "Bouncy Castle"},
	} {
		t.Run(name, func(t *testing.T) { WantError(t, ErrorOf(s.ParsePrivateKey(c.b)), c.want) })
	}

	WantError(t, ErrorOf(s.ParsePublicKey(public[1:])), "896 bytes, want 897")
	WantError(t, ErrorOf(s.ParsePublicKey(with(public, 0, 0x0A))), "0x09")
	for i := range 4 {
		h := make([]uint16, 512)
		h[508+i] = 12288
		Must(s.ParsePublicKey(pack([]byte{0x09}, h, hBits)))
		h[508+i]++
		WantError(t, ErrorOf(s.ParsePublicKey(pack([]byte{0x09}, h, hBits))), "not below 12289")
	}
}

// TestWeakKey loads a true basis whose first row is too long.
func TestWeakKey(t *testing.T) {
	s, key, random := falcon512, newBasis(512), shake(nil)
	for {
		gauss.KeyPoly(key.f, random)
		gauss.KeyPoly(key.g, random)
		_, invertible := publicPoly(key.f, key.g)
		if invertible && squaredNorm(key.f)+squaredNorm(key.g) > 17000 && ntru.SolveVarTime(key.F, key.G, key.f, key.g) {
			break
		}
	}
	encoded := pack(pack(pack([]byte{0x59}, key.f, 6), key.g, 6), key.F, 8)
	WantError(t, ErrorOf(s.NewPrivateKey(encoded)), "would reveal")
}

// TestKeysOfOthers loads each key, and verifies the self-signed certificate beside it.
func TestKeysOfOthers(t *testing.T) {
	for _, c := range []struct {
		s                *Scheme
		key, certificate string
	}{
		{falcon512, "falcon512/root.key", "falcon512/root.pem"},
		{falcon1024, "falcon1024/root.key", "falcon1024/root.pem"},
		{falconPadded512, "falconpadded512/root.key", "falconpadded512/root.pem"},
		{falconPadded1024, "falconpadded1024/root.key", "falconpadded1024/root.pem"},
		{falcon512, "third-party/bc-r5-512.key.der", "third-party/bc-r5-512.pem"},
		{falcon1024, "third-party/bc-r5-1024.key.der", "third-party/bc-r5-1024.pem"},
		{falcon512, "third-party/kris-r3-512.key.der", "third-party/kris-r3-512.pem"},
	} {
		t.Run(c.key, func(t *testing.T) {
			der := func(name string) []byte {
				b := Must(os.ReadFile(testenv.Vectors(t, "pki", name)))
				if block, _ := pem.Decode(b); block != nil {
					return block.Bytes
				}
				return b
			}
			var pkcs8 struct {
				Version    int
				Algorithm  pkix.AlgorithmIdentifier
				PrivateKey []byte
			}
			Must(asn1.Unmarshal(der(c.key), &pkcs8))
			key, cert := Must(c.s.ParsePrivateKey(pkcs8.PrivateKey)), Must(x509.ParseCertificate(der(c.certificate)))
			err := c.s.Verify(key.Public(), cert.RawTBSCertificate, cert.Signature)
			if strings.Contains(c.key, "kris") { // padded to 688 bytes, which is no Falcon format
				WantError(t, err, "trailing bytes")
				err = c.s.Verify(key.Public(), cert.RawTBSCertificate, cert.Signature[:666])
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}

func FuzzParsePublicKey(f *testing.F) {
	f.Add(testKey(falcon512).public.Bytes())
	f.Add(testKey(falcon1024).public.Bytes())
	f.Fuzz(func(t *testing.T, b []byte) {
		for _, s := range []*Scheme{falcon512, falcon1024} {
			if key, err := s.NewPublicKey(b); err == nil && !bytes.Equal(pack(b[:1:1], key.h.Inverse(), hBits), b) {
				t.Error("key encodes to other bytes")
			}
		}
	})
}

func FuzzParsePrivateKey(f *testing.F) {
	for _, s := range []*Scheme{falcon512, falcon1024} {
		for _, b := range layouts(testKey(s)) {
			f.Add(b)
		}
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		for _, s := range []*Scheme{falcon512, falcon1024} {
			key, err := s.ParsePrivateKey(b)
			if err != nil {
				continue
			}
			if !slices.ContainsFunc(slices.Collect(maps.Values(layouts(key.(*PrivateKey)))), func(layout []byte) bool {
				return bytes.Equal(layout, b)
			}) {
				t.Error("key encodes to other bytes in every layout")
			}
			if _, err := s.Sign(key, testMessage); err != nil {
				t.Error(err)
			}
		}
	})
}
