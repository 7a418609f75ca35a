package mceliece

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/internal/kemtest"
)

// The digests are of the output of PQClean's portable code. Its first records have the digests that PQClean publishes.
var knownAnswers = map[Scheme]kemtest.Answers{
	McEliece348864():  {First: "78acb228 134a915c 05ae6f99 77de182c", All: "91b52776f3a09de0f543114b8d6156d4"},
	McEliece348864f(): {First: "da845c3e c04a3c60 5dc2845d 8871596a", All: "538a1bd0d766b8bee406a861019a5449"},
}

// A testKey is a [hybrid.PrivateKey] that remembers how it was made.
type testKey struct {
	*PrivateKey
	attempt *attempt
}

func (k testKey) PublicKey() []byte { return k.public.Bytes() }

func TestKnownAnswers(t *testing.T) {
	for s, answers := range knownAnswers {
		t.Run(s.name, func(t *testing.T) {
			answers.Folder, answers.File, answers.Records = "mceliece", s.name+".rsp", 10
			answers.Check(t, func(random kemtest.Source) kemtest.Exchange {
				a := s.search(random(seedSize))
				key := a.key()
				secret, ciphertext := key.public.encapsulate(random)
				return kemtest.Exchange{Key: testKey{key, a}, Ciphertext: ciphertext, Secret: secret}
			}, encodeInFull)
		})
	}
}

// encodeInFull writes a private key as Section 9.2.12 does. The package itself stores only the seed.
func encodeInFull(key hybrid.PrivateKey) []byte {
	a := key.(testKey).attempt
	encoded := binary.LittleEndian.AppendUint64(slices.Clone(a.seed[:]), a.columns)
	for j := t - 1; j >= 0; j-- {
		encoded = binary.LittleEndian.AppendUint16(encoded, uint16((*vector)(&a.g).at(j)))
	}
	for eight := range slices.Chunk(controlBits(a.pi[:]), 8) {
		var b byte
		for i, bit := range eight {
			b |= byte(bit) << i
		}
		encoded = append(encoded, b)
	}
	return append(encoded, a.rejection[:]...)
}

// controlBits returns the switches of the Beneš network for pi that Section 9.2.10 prescribes, in variable time.
func controlBits(pi []uint64) []uint64 {
	if len(pi) == 2 {
		return pi[:1]
	}
	inverse := make([]uint64, len(pi))
	for i, x := range pi {
		inverse[x] = uint64(i)
	}
	// The switches of the first stage that depend on each other form a cycle, and its lowest stays off.
	first, settled := make([]uint64, len(pi)/2), make([]bool, len(pi)/2)
	for lowest := range first {
		for x := uint64(2 * lowest); !settled[x/2]; x = pi[inverse[x^1]^1] {
			first[x/2], settled[x/2] = x%2, true
		}
	}
	switched := func(i uint64) uint64 { return pi[i] ^ first[pi[i]/2] }
	var last, even, odd []uint64
	for i := uint64(0); i < uint64(len(pi)); i += 2 {
		on := switched(i) % 2
		last, even, odd = append(last, on), append(even, switched(i^on)/2), append(odd, switched(i^on^1)/2)
	}
	odd = controlBits(odd)
	for i, bit := range controlBits(even) {
		first = append(first, bit, odd[i])
	}
	return append(first, last...)
}
