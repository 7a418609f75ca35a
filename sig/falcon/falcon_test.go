package falcon

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig/falcon/internal/fft"
)

var (
	schemes     = []*Scheme{falcon512, falconPadded512, falcon1024, falconPadded1024}
	testMessage = []byte("a message of no importance")
)

// testKey returns a fresh copy of one fixed key for each degree.
func testKey(s *Scheme) *PrivateKey { return s.generateKeyVarTime(shake(nil)) }

// signWith signs testMessage with fixed randomness.
func signWith(key *PrivateKey, i int) []byte {
	return Must(key.sign(testMessage, fmt.Appendf(nil, "%040d", i), nil))
}

func eachScheme(t *testing.T, test func(*testing.T, *Scheme, *PrivateKey)) {
	for _, s := range schemes {
		t.Run(s.name, func(t *testing.T) { test(t, s, testKey(s)) })
	}
}

func TestIdentifiers(t *testing.T) {
	for s, want := range map[*Scheme]string{
		Falcon512():        "falcon512 fed7 [1.3.9999.3.11 1.3.9999.3.6 1.3.9999.3.1]",
		Falcon1024():       "falcon1024 feda [1.3.9999.3.14 1.3.9999.3.9 1.3.9999.3.4]",
		FalconPadded512():  "falconpadded512 fedc [1.3.9999.3.16]",
		FalconPadded1024(): "falconpadded1024 fedf [1.3.9999.3.19]",
	} {
		if got := fmt.Sprintf("%s %x %v", s.Name(), uint16(s.CodePoint()), s.OIDs()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestKeysKnowTheirScheme(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *Scheme, key *PrivateKey) {
		signature := signWith(key, 0)
		for _, other := range schemes {
			twin := testKey(other)
			for what, got := range map[string]bool{
				"Accepts":           other.Accepts(key.Public()),
				"PublicKey.Equal":   twin.public.Equal(key.Public()),
				"PrivateKey.Equal":  twin.Equal(key),
				"Sign":              ErrorOf(other.Sign(key, testMessage)) == nil,
				"Verify":            other.Verify(key.Public(), testMessage, signature) == nil,
				"MarshalPublicKey":  ErrorOf(other.MarshalPublicKey(key.Public())) == nil,
				"MarshalPrivateKey": ErrorOf(other.MarshalPrivateKey(key)) == nil,
			} {
				if got != (other == s) {
					t.Errorf("%s under %s: %v", what, other.name, got)
				}
			}
		}
		a, b := Must(s.GenerateKey()).(*PrivateKey), Must(s.GenerateKey()).(*PrivateKey)
		if a.Equal(b) || a.public.Equal(b.public) || s.Verify(a.public, testMessage, signature) == nil {
			t.Error("different keys pass for each other")
		}
	})
}

func TestMisuse(t *testing.T) {
	s, key := falcon512, testKey(falcon512)
	WantError(t, ErrorOf(key.Sign(nil, testMessage, crypto.SHA256)), "SHA-256", "whole message")
	for _, k := range []crypto.Signer{nil, (*PrivateKey)(nil), new(PrivateKey), ed25519.NewKeyFromSeed(make([]byte, 32))} {
		WantError(t, ErrorOf(s.Sign(k, testMessage)), "falcon: ")
		WantError(t, ErrorOf(s.MarshalPrivateKey(k)), "falcon: ")
		if key.Equal(k) {
			t.Errorf("key equals a %T", k)
		}
	}
	WantError(t, ErrorOf(new(PrivateKey).Sign(nil, testMessage, nil)), "not made by a Scheme")
	for _, k := range []crypto.PublicKey{nil, (*PublicKey)(nil), new(PublicKey), key} {
		WantError(t, s.Verify(k, testMessage, signWith(key, 0)), "falcon: ")
		if s.Accepts(k) || key.public.Equal(k) {
			t.Errorf("accepted a %T", k)
		}
	}
}

func TestPrintingHidesTheKey(t *testing.T) {
	key := testKey(falcon512)
	type holder struct {
		pointer *PrivateKey
		signer  crypto.Signer
	}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x", "%d"} {
		for _, value := range []any{key, *key, holder{key, key}} {
			if text := fmt.Sprintf(verb, value); len(text) > 300 {
				t.Errorf("%s of a %T prints %d bytes", verb, value, len(text))
			}
		}
	}
}

func TestManyGoroutinesOnOneKey(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *Scheme, key *PrivateKey) {
		var group sync.WaitGroup
		var nonces sync.Map
		for range 16 {
			group.Go(func() {
				for range 8 {
					// The reader would give every signature the same nonce.
					signature := Must(key.Sign(bytes.NewReader(make([]byte, 100)), testMessage, nil))
					if err := s.Verify(key.Public(), testMessage, signature); err != nil {
						t.Error(err)
					}
					if s.padded && len(signature) != s.paddedSize {
						t.Errorf("signature is %d bytes", len(signature))
					}
					if _, seen := nonces.LoadOrStore(string(signature[1:1+nonceSize]), nil); seen {
						t.Error("a nonce was used twice")
					}
				}
			})
		}
		group.Wait()
	})
}

func TestPaddedRetry(t *testing.T) {
	const overlong = 34101 // found by search
	plain, padded := testKey(falcon1024), testKey(falconPadded1024)
	first, second := signWith(plain, overlong), signWith(padded, overlong)
	if len(first) <= 1280 || len(second) != 1280 {
		t.Fatalf("signatures are %d and %d bytes, want over 1280 and then 1280", len(first), len(second))
	}
	if err := errors.Join(padded.public.verify(testMessage, first), padded.public.verify(testMessage, second)); err != nil {
		t.Error(err)
	}
}

func TestOnlyExactPadding(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *Scheme, key *PrivateKey) {
		bare := bytes.TrimRight(signWith(key, 1), "\x00")
		long := slices.Concat(bare, make([]byte, 300))
		for size := range long {
			err := s.Verify(key.public, testMessage, long[:size])
			if valid := size == len(bare) || size == s.paddedSize; valid != (err == nil) {
				t.Errorf("%d bytes, of which %d are signature: %v", size, len(bare), err)
			}
		}
	})
}

// eachFlip passes b to accepts with one bit changed, for every stride-th bit.
func eachFlip(t *testing.T, what string, b []byte, stride int, accepts func([]byte) bool) {
	t.Helper()
	if testing.Short() {
		stride *= 41
	}
	if !accepts(b) {
		t.Fatalf("the unchanged %s is refused", what)
	}
	for i := 0; i < 8*len(b); i += stride {
		changed := bytes.Clone(b)
		changed[i/8] ^= 1 << (i % 8)
		if accepts(changed) {
			t.Errorf("%s is accepted with bit %d flipped", what, i)
		}
	}
}

func TestOneFlippedBit(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *Scheme, key *PrivateKey) {
		signature := signWith(key, 1)
		eachFlip(t, "signature", signature, 1, func(b []byte) bool { return s.Verify(key.public, testMessage, b) == nil })
		eachFlip(t, "message", testMessage, 1, func(b []byte) bool { return s.Verify(key.public, b, signature) == nil })
		eachFlip(t, "public key", key.public.Bytes(), 3, func(b []byte) bool {
			public, err := s.NewPublicKey(b)
			return err == nil && s.Verify(public, testMessage, signature) == nil
		})
		eachFlip(t, "private key", key.Bytes(), 7, func(b []byte) bool { return ErrorOf(s.NewPrivateKey(b)) == nil })
	})
}

// TestNormBound uses h = 0, so that s1 is c and only s2 is free, and moves the bound.
func TestNormBound(t *testing.T) {
	s := *falcon512
	key := Must(s.NewPublicKey(append([]byte{0x09}, make([]byte, 896)...)))
	s2, c := make([]int16, 512), make([]uint16, 512)
	s2[0], s2[511] = -2047, 3
	signature, _ := compressVarTime(append([]byte{0x39}, make([]byte, nonceSize)...), s2)
	hashToPointVarTime(c, make([]byte, nonceSize), testMessage)
	s.normBound = 2047*2047 + 3*3
	for _, x := range c {
		s.normBound += int64(min(x, 12289-x)) * int64(min(x, 12289-x))
	}
	if err := key.verify(testMessage, signature); err != nil {
		t.Errorf("at the bound: %v", err)
	}
	s.normBound--
	WantError(t, key.verify(testMessage, signature), "does not match")
}

func TestFaultsReleaseNoSignature(t *testing.T) {
	for name, damage := range map[string]func(*PrivateKey){
		"basis":      func(k *PrivateKey) { k.secret.F[7].Re++ },
		"tree":       func(k *PrivateKey) { k.secret.tree.l[7].Re += 1e4 },
		"public key": func(k *PrivateKey) { k.public.h[7] ^= 1 },
	} {
		key := testKey(falcon512)
		damage(key)
		if signature, err := key.sign(testMessage, make([]byte, nonceSize), nil); signature != nil || err != errFault {
			t.Errorf("damaged %s: %d bytes, error %v", name, len(signature), err)
		}
	}
}

// TestSignatureSpread looks for the bias by which signatures give away a basis:
// they must spread as widely along its first row as in any other direction.
func TestSignatureSpread(t *testing.T) {
	const n, signatures = 512, 100
	key, w := testKey(falcon512), new(workspace)
	var overall, alongRow float64
	for i := range signatures {
		c := make([]uint16, n)
		hashToPointVarTime(c, nil, []byte{byte(i)})
		w.sampler.Seed(shake([]byte{byte(i)}))
		s1, s2 := key.secret.shortVector(w, c)
		overall += float64(squaredNorm(s1)+squaredNorm(s2)) / (2 * n * signatures)
		a, b := fft.New(s1), fft.New(s2)
		for j := range a {
			f, g := key.secret.f[j], key.secret.g[j]
			projection := a[j].Mul(g.Conj()).Sub(b[j].Mul(f.Conj()))
			alongRow += projection.Norm() / (f.Norm() + g.Norm()) / (n * n / 2 * signatures)
		}
	}
	for name, variance := range map[string]float64{"overall": overall, "along (g, −f)": alongRow} {
		if ratio := math.Sqrt(variance) * falcon512.invSigma; math.Abs(ratio-1) > 0.015 {
			t.Errorf("the deviation %s is %.3f of σ", name, ratio)
		}
	}
}
