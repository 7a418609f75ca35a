package newhope

import (
	"slices"
	"testing"

	"github.com/hybridtls/hybridtls/hybrid"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex/internal/kemtest"
	"github.com/hybridtls/hybridtls/kex/internal/packing"
)

var schemes = []*scheme{newHope512, newHope1024}

// The digests are of the output of the reference code, newhopecrypto/newhope. Its
// first records have the digests that PQClean gives at its tag round2.
var knownAnswers = map[*scheme]kemtest.Answers{
	newHope512:  {Folder: "newhope", File: "newhope512.rsp", Records: 100, First: "924b5632 51955a8d 9b09b18c 40ad2717", All: "cf1fd51c5095399c1274eb6a376ff11c"},
	newHope1024: {Folder: "newhope", File: "newhope1024.rsp", Records: 100, First: "4e77eab4 3e07df5b a80a1e78 ae5e7247", All: "a5c300daf35984c13528ec3ec223f9a3"},
}

func (s *scheme) exchange(random kemtest.Source) kemtest.Exchange {
	key := s.deriveKey(random(seedSize), random(seedSize))
	secret, ciphertext, err := s.encapsulate(key.encoded, random(seedSize))
	if err != nil {
		panic(err)
	}
	return kemtest.Exchange{Key: key, Ciphertext: ciphertext, Secret: secret}
}

func encodeKey(key hybrid.PrivateKey) []byte {
	k := key.(*privateKey)
	secret := k.secret
	for i, x := range secret {
		secret[i] = x % q
	}
	return slices.Concat(packing.Append(nil, secret[:k.n], coefficientBits), k.encoded, k.hash[:], k.rejection[:])
}

func TestKnownAnswers(t *testing.T) {
	for s, answers := range knownAnswers {
		t.Run(s.name, func(t *testing.T) { answers.Check(t, s.exchange, encodeKey) })
	}
}

func TestBadInput(t *testing.T) { kemtest.BadInput(t, newHope512, kemtest.OutOfRange) }

// The known answers never reject, so this holds the secret of a rejection to Algorithm 21.
func TestRejection(t *testing.T) {
	e := newHope1024.exchange(kemtest.Fixed())
	altered := kemtest.Altered(e.Ciphertext, len(e.Ciphertext)-1)
	var digest, want [seedSize]byte
	shake(digest[:], altered)
	shake(want[:], e.Key.(*privateKey).rejection[:], digest[:])
	if got := Must(e.Key.Decapsulate(altered)); !slices.Equal(got, want[:]) {
		t.Errorf("decapsulated %x, want %x", got, want)
	}
}

func TestArithmeticAtItsBounds(t *testing.T) {
	for w := range uint32(q) {
		for _, x := range []uint32{0, 1, q, 28*q - 1 - w} {
			if got, want := newFactor(w).times(x), uint32(uint64(w)*uint64(x)%q); got != want {
				t.Fatalf("%d times %d is %d, want %d", w, x, got, want)
			}
		}
		if x := 1<<31 - 1 - w; reduce(x) != x%q {
			t.Fatalf("%d reduces to %d", x, reduce(x))
		}
	}
}

func FuzzNewHope512(f *testing.F) { kemtest.Fuzz(f, newHope512, newHope512.exchange(kemtest.Fixed())) }
func FuzzNewHope1024(f *testing.F) {
	kemtest.Fuzz(f, newHope1024, newHope1024.exchange(kemtest.Fixed()))
}

func TestTiming(t *testing.T) { kemtest.Timing(t, 20000, 512, newHope512.exchange) }

// Hardly any seed needs more than one block of a stream, so this test starts with streams that are too short.
func TestStreamsThatRunOut(t *testing.T) {
	var got, want poly
	seed := make([]byte, seedSize)
	genAVarTime(want[:], seed)
	for _, size := range []int{8, 2*chunk + 8} {
		if acceptVarTime(got[:], seed, make([]byte, len(got)/chunk*size)); got != want {
			t.Errorf("streams of %d bytes give another polynomial", size)
		}
		clear(got[:])
	}
}

func BenchmarkKEM(b *testing.B) {
	for _, s := range schemes {
		b.Run(s.name, func(b *testing.B) { kemtest.Benchmark(b, s) })
	}
}
