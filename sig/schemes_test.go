package sig_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cloudflare/circl/sign/eddilithium2"
	"github.com/cloudflare/circl/sign/mldsa/mldsa44"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/composite"
	"github.com/hybridtls/hybridtls/sig/ecdsafalcon"
	"github.com/hybridtls/hybridtls/sig/ed448"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
	"github.com/hybridtls/hybridtls/sig/slhdsa"
)

var message = []byte("a message")

type keyed struct {
	sig.Scheme
	key crypto.Signer
}

// all is every scheme with a key. The RSA schemes share one, to save time.
var all = sync.OnceValue(func() (list []keyed) {
	must := func(key crypto.Signer, err error) crypto.Signer {
		if err != nil {
			panic(err)
		}
		return key
	}
	rsaKey := must(sig.RSAPSS256().GenerateKey())
	for _, s := range append(sig.Classical(),
		ed448.Ed448(), mldsa.MLDSA44(), mldsa.MLDSA65(), mldsa.MLDSA87(), falcon.Falcon512(),
		composite.MLDSA44P256(), composite.MLDSA44Ed25519(), composite.MLDSA65P256(), composite.MLDSA65Ed25519(), composite.MLDSA87P384(), composite.MLDSA87Ed448(),
		composite.Named("mldsa44_rsa2048_pkcs1"), slhdsa.Named("slhdsa_sha2_128f"), slhdsa.Named("hashslhdsa_sha2_128f"),
		ecdsafalcon.P256Falcon512(), ecdsafalcon.P521Falcon1024(), ecdsafalcon.P256FalconPadded512(), ecdsafalcon.P521FalconPadded1024(),
		sig.FromCircl(eddilithium2.Scheme(), sig.Identity{CodePoint: 0xFE61, OID: asn1.ObjectIdentifier{2, 999, 1}}),
	) {
		if s.Accepts(rsaKey.Public()) {
			list = append(list, keyed{s, rsaKey})
		} else {
			list = append(list, keyed{s, must(s.GenerateKey())})
		}
	}
	return list
})

func (k keyed) sign(t testing.TB) []byte {
	t.Helper()
	signature := Must(k.Sign(k.key, message))
	return signature
}

func find(s sig.Scheme) keyed {
	return all()[slices.IndexFunc(all(), func(k keyed) bool { return k.Scheme == s })]
}

// opaque hides a key's type, as a hardware signer's is hidden.
type opaque struct{ crypto.Signer }

func TestAnyChangeIsRefused(t *testing.T) {
	flips := 40
	if testing.Short() {
		flips = 2
	}
	for _, s := range all() {
		t.Run(s.Name(), func(t *testing.T) {
			public, signature := s.key.Public(), keyed{s.Scheme, opaque{s.key}}.sign(t)
			if err := s.Verify(public, message, signature); err != nil {
				t.Fatal(err)
			}
			refuse := func(what string, key crypto.PublicKey, message, signature []byte) {
				if s.Verify(key, message, signature) == nil {
					t.Errorf("accepted %s", what)
				}
			}
			refuse("no key", nil, message, signature)
			refuse("no signature", public, message, nil)
			whole := signature
			if strings.Contains(s.Name(), "falconpadded") { // which is valid without its padding, and may have one byte of it
				whole = bytes.TrimRight(signature, "\x00")
			}
			refuse("a cut signature", public, message, whole[:len(whole)-1])
			refuse("a longer signature", public, message, slices.Concat(signature, []byte{1}))
			random := rand.New(rand.NewPCG(1, 2))
			for range flips {
				refuse("another message", public, Flipped(message, random.IntN(8*len(message))), signature)
				refuse("a changed signature", public, message, Flipped(signature, random.IntN(8*len(signature))))
				if x, ok := s.Scheme.(sig.X509Scheme); ok {
					encoded, _ := x.MarshalPublicKey(public)
					if other, err := x.ParsePublicKey(Flipped(encoded, random.IntN(8*len(encoded)))); err == nil {
						refuse("a changed key", other, message, signature)
					}
				}
			}
		})
	}
}

func TestOtherSchemesKeys(t *testing.T) {
	for _, s := range all() {
		signature := s.sign(t)
		for _, other := range all() {
			if s.Scheme == other.Scheme {
				continue
			}
			if other.Verify(s.key.Public(), message, signature) == nil {
				t.Errorf("%s verifies a signature by %s", other.Name(), s.Name())
			}
			if _, isRSA := s.key.(*rsa.PrivateKey); isRSA && other.Accepts(s.key.Public()) {
				continue
			}
			if _, err := other.Sign(s.key, message); err == nil || other.Accepts(s.key.Public()) {
				t.Errorf("%s takes a key of %s", other.Name(), s.Name())
			}
			if x, ok := other.Scheme.(sig.X509Scheme); ok {
				_, errPublic := x.MarshalPublicKey(s.key.Public())
				if _, err := x.MarshalPrivateKey(s.key); err == nil || errPublic == nil {
					t.Errorf("%s encodes a key of %s", other.Name(), s.Name())
				}
			}
		}
	}
}

func TestClassicalBesideX509(t *testing.T) {
	for s, algorithm := range map[sig.Scheme]x509.SignatureAlgorithm{
		sig.ECDSAP256(): x509.ECDSAWithSHA256, sig.ECDSAP384(): x509.ECDSAWithSHA384, sig.ECDSAP521(): x509.ECDSAWithSHA512,
		sig.RSAPSS256(): x509.SHA256WithRSAPSS, sig.RSAPSS384(): x509.SHA384WithRSAPSS, sig.RSAPSS512(): x509.SHA512WithRSAPSS,
		sig.Ed25519(): x509.PureEd25519,
	} {
		cert := x509.Certificate{PublicKey: find(s).key.Public()}
		if err := cert.CheckSignature(algorithm, message, find(s).sign(t)); err != nil {
			t.Errorf("%s: %v", s.Name(), err)
		}
	}
}

func TestHybridNeedsBothHalves(t *testing.T) {
	digest256, digest512 := sha256.Sum256(message), sha512.Sum512(message)
	for s, digest := range map[sig.X509Scheme][]byte{
		ecdsafalcon.P256Falcon512(): digest256[:], ecdsafalcon.P256FalconPadded512(): digest256[:],
		ecdsafalcon.P521Falcon1024(): digest512[:], ecdsafalcon.P521FalconPadded1024(): digest512[:],
	} {
		split := func(b []byte) (ec, pq []byte) { n := 4 + binary.BigEndian.Uint32(b); return b[:n], b[n:] }
		k := find(s)
		ec, pq := split(k.sign(t))
		other, _ := s.Sign(k.key, []byte("another message"))
		otherEC, otherPQ := split(other)
		for _, bad := range [][]byte{ec, slices.Concat(ec, otherPQ), slices.Concat(otherEC, pq), slices.Concat(make([]byte, 4), pq), {0xff, 0xff, 0xff, 0xff}} {
			if s.Verify(k.key.Public(), message, bad) == nil {
				t.Errorf("%s accepts a signature with one good half", s.Name())
			}
		}
		encoded, _ := s.MarshalPublicKey(k.key.Public())
		point, _ := split(encoded)
		curve := find(map[int]sig.Scheme{32: sig.ECDSAP256(), 64: sig.ECDSAP521()}[len(digest)]).key.(*ecdsa.PrivateKey).Curve
		if key, err := ecdsa.ParseUncompressedPublicKey(curve, point[4:]); err != nil || !ecdsa.VerifyASN1(key, digest, ec[4:]) {
			t.Errorf("%s: the first half is not ECDSA with the right hash: %v", s.Name(), err)
		}
	}
}

func TestCompositeNeedsBothHalves(t *testing.T) {
	const mldsa44Size = 2420
	for _, name := range []string{"mldsa44_p256", "mldsa44_ed25519", "mldsa44_rsa2048_pkcs1"} {
		k := find(composite.Named(name))
		good := k.sign(t)
		other, _ := k.Sign(k.key, []byte("another message"))
		for _, bad := range [][]byte{good[:mldsa44Size], good[mldsa44Size:],
			slices.Concat(good[:mldsa44Size], other[mldsa44Size:]), slices.Concat(other[:mldsa44Size], good[mldsa44Size:])} {
			if k.Verify(k.key.Public(), message, bad) == nil {
				t.Errorf("%s accepts a signature with one good half", name)
			}
		}
	}
}

func TestSLHDSARefusesInconsistentKey(t *testing.T) {
	s := slhdsa.Named("slhdsa_sha2_128f")
	encoded, _ := s.MarshalPrivateKey(find(s).key)
	WantError(t, ErrorOf(s.ParsePrivateKey(Flipped(encoded, 0))), "do not belong together")
}

func TestMLDSAIsHedged(t *testing.T) {
	if k := find(mldsa.MLDSA44()); bytes.Equal(k.sign(t), k.sign(t)) {
		t.Error("two signatures are the same")
	}
}

func TestMLDSARefusesInconsistentKey(t *testing.T) {
	seed, expanded := make([]byte, 32), make([]byte, 2560)
	both, _ := asn1.Marshal(struct{ Seed, Expanded []byte }{seed, expanded})
	for _, b := range [][]byte{both, expanded} {
		WantError(t, ErrorOf(mldsa.MLDSA44().ParsePrivateKey(b)), "do not belong together")
	}
}

// With every coefficient of t0 at an extreme, almost no attempt to sign has few
// enough hints, and circl gives up with a panic.
func TestMLDSAKeyThatCannotSign(t *testing.T) {
	_, key := mldsa44.NewKeyFromSeed(new([mldsa44.SeedSize]byte))
	expanded := key.Bytes()
	const t0Bits = 13
	t0, random := expanded[len(expanded)-4*256*t0Bits/8:], rand.New(rand.NewPCG(1, 2))
	clear(t0)
	for start := 0; start < 8*len(t0); start += t0Bits {
		for i, bit := start, byte(random.IntN(2)); i < start+t0Bits; i++ {
			t0[i/8] |= bit << (i % 8)
		}
	}
	adapter := sig.FromCircl(mldsa44.Scheme(), sig.Identity{})
	unchecked := Must(adapter.ParsePrivateKey(expanded))
	refused := 0
	for i := range 8 {
		if _, err := mldsa.MLDSA44().ParsePrivateKey(expanded); err == nil {
			t.Error("the key was loaded")
		}
		if _, err := adapter.Sign(unchecked, []byte{byte(i)}); err != nil {
			refused++
		}
	}
	if refused == 0 {
		t.Error("the adapter signed every message")
	}
}

func TestPrivateKeysDoNotPrint(t *testing.T) {
	for _, s := range []sig.Scheme{mldsa.MLDSA44(), ecdsafalcon.P256Falcon512(), composite.MLDSA44P256(), slhdsa.Named("slhdsa_sha2_128f")} {
		if text := fmt.Sprintf("%v %+[1]v %#[1]v", find(s).key); len(text) > 400 {
			t.Errorf("%s prints as %d bytes", s.Name(), len(text))
		}
	}
}

// FuzzParseKeys also runs the round trip of every scheme's keys, as its seeds.
func FuzzParseKeys(f *testing.F) {
	var schemes []sig.X509Scheme
	for _, s := range all() {
		x, ok := s.Scheme.(sig.X509Scheme)
		if !ok {
			continue
		}
		public, _ := x.MarshalPublicKey(s.key.Public())
		private, _ := x.MarshalPrivateKey(s.key)
		key, err := x.ParsePrivateKey(private)
		if err != nil {
			f.Fatalf("%s: %v", s.Name(), err)
		}
		if err := x.Verify(s.key.Public(), message, keyed{x, key}.sign(f)); err != nil {
			f.Fatalf("%s: %v", s.Name(), err)
		}
		for _, seed := range [][]byte{public, private, s.sign(f)} {
			f.Add(uint8(len(schemes)), seed)
		}
		schemes = append(schemes, x)
	}
	f.Fuzz(func(t *testing.T, index uint8, b []byte) {
		s := schemes[int(index)%len(schemes)]
		if s.Verify(find(s).key.Public(), []byte("never signed"), b) == nil {
			t.Error("a forgery verifies")
		}
		if key, err := s.ParsePublicKey(b); err == nil {
			if again, err := s.MarshalPublicKey(key); err != nil || !bytes.Equal(again, b) {
				t.Errorf("%s: the public key encodes differently: %v", s.Name(), err)
			}
		}
		if key, err := s.ParsePrivateKey(b); err == nil {
			if _, err := s.MarshalPrivateKey(key); err != nil {
				t.Error(err)
			}
		}
	})
}
