package mceliece

import (
	"bytes"
	"fmt"
	"sync"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/timing"
	"github.com/hybridtls/hybridtls/kex/internal/kemtest"
)

// fixedKey is the same in every run, and has zero in its support.
var fixedKey = sync.OnceValue(func() *PrivateKey { return McEliece348864f().search(make([]byte, seedSize)).key() })

// Only an error of weight t may decode. The position whose α is zero is special: the
// locator of a lighter error has a root there too, which brings the weight up to t.
func TestDecodingAtItsEdges(test *testing.T) {
	key := fixedKey()
	zero := 0
	for key.secrets().support[zero/64].at(zero%64) != 0 {
		zero++
	}
	if zero < 2*t || zero >= n-2*t {
		test.Fatalf("zero is at position %d of the support; choose another key", zero)
	}
	for _, weight := range []int{0, 1, t - 1, t, t + 1} {
		for _, start := range []int{0, n - weight, zero} {
			var e bitVector
			for j := start; j < start+weight; j++ {
				e[j/64] |= 1 << (j % 64)
			}
			ciphertext := key.public.encode(&e)
			want := hash(0, key.secrets().rejection[:], ciphertext)
			if weight == t {
				want = hash(1, appendWords(nil, e[:], n/8), ciphertext)
			}
			if got := Must(key.Decapsulate(ciphertext)); !bytes.Equal(got, want) {
				test.Errorf("%d errors from position %d give the wrong secret", weight, start)
			}
		}
	}
}

// The known answers seldom or never take these ways out.
func TestCandidatesThatAreThrownAway(t *testing.T) {
	if new(ordering).generate(new([4 * q]byte)) {
		t.Error("equal numbers gave an ordering")
	}
	if new(monic).generate(&[128]byte{7}) {
		t.Error("a constant gave a polynomial of full degree")
	}
	if new(attempt).selectColumns() {
		t.Error("a matrix of zeros has pivots")
	}
	random := kemtest.Fixed()
	requests := [][]byte{bytes.Repeat([]byte{0xFF}, 256), make([]byte, 256)} // all out of range, and all equal
	e := fixedWeight(func(size int) []byte {
		requests = append(requests, random(size))
		next := requests[0]
		requests = requests[1:]
		return next
	})
	if want := fixedWeight(kemtest.Fixed()); e != want {
		t.Error("a bad request left a trace in the error vector")
	}
}

func TestWrongSizes(t *testing.T) {
	for _, size := range []int{0, 31, 33, 95, 97, publicKeySize - 1, publicKeySize + 1} {
		_, publicErr := NewPublicKey(make([]byte, size))
		_, privateErr := NewPrivateKey(make([]byte, size))
		_, ciphertextErr := fixedKey().Decapsulate(make([]byte, size))
		_, _, shareErr := ServerGroup(fixedKey()).KEM.Encapsulate(make([]byte, size))
		for _, err := range []error{publicErr, privateErr, ciphertextErr, shareErr} {
			WantError(t, err, fmt.Sprintf("is %d bytes, want", size))
		}
	}
}

func TestSecretsDoNotPrint(t *testing.T) {
	key := fixedKey()
	share := Must((&static{public: key.public}).GenerateKey())
	if text := fmt.Sprintf("%v %#v %v", key, struct{ k PrivateKey }{*key}, share); len(text) > 300 {
		t.Errorf("they print as %.300s", text)
	}
}

func FuzzDecapsulate(f *testing.F) {
	secret, ciphertext := fixedKey().public.encapsulate(kemtest.Fixed())
	f.Add(ciphertext)
	f.Add(make([]byte, ciphertextSize))
	f.Fuzz(func(t *testing.T, input []byte) {
		got, err := fixedKey().Decapsulate(input)
		if (err == nil) != (len(input) == ciphertextSize) || bytes.Equal(got, secret) != bytes.Equal(input, ciphertext) {
			t.Errorf("decapsulated %x, %v", got, err)
		}
	})
}

func FuzzShare(f *testing.F) {
	kem, fingerprint := ServerGroup(fixedKey()).KEM, fixedKey().public.fingerprint
	f.Add(Must(kem.GenerateKey()).PublicKey())
	f.Fuzz(func(t *testing.T, share []byte) {
		if _, _, err := kem.Encapsulate(share); err == nil && !bytes.HasPrefix(share, fingerprint[:]) {
			t.Error("a share for another key was accepted")
		}
	})
}

// TestTiming draws from a few keys, because each takes long to make. Both classes work on a fresh copy of theirs.
func TestTiming(t *testing.T) {
	timing.ByHand(t)
	var keys []*PrivateKey
	for range 16 {
		keys = append(keys, McEliece348864f().GenerateKey())
	}
	kemtest.Timing(t, 10000, 4096, func(random kemtest.Source) kemtest.Exchange {
		original := keys[int(random(1)[0])%len(keys)]
		public, kept := *original.public, *original.secrets()
		secret, ciphertext := public.encapsulate(random)
		key := testKey{PrivateKey: &PrivateKey{&public, func() *secrets { return &kept }}}
		return kemtest.Exchange{Key: key, Ciphertext: ciphertext, Secret: secret}
	})
}

func BenchmarkKEM(b *testing.B) {
	for _, s := range []Scheme{McEliece348864(), McEliece348864f()} {
		key := s.GenerateKey()
		_, ciphertext := key.public.Encapsulate()
		b.Run(s.name, func(b *testing.B) {
			kemtest.Measure(b, func() { s.GenerateKey() }, func() { key.public.Encapsulate() }, func() { key.Decapsulate(ciphertext) })
		})
	}
}
