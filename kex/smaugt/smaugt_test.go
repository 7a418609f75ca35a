package smaugt

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha3"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/hybrid"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/internal/testing/timing"
	"github.com/hybridtls/hybridtls/internal/testing/trace"
	"github.com/hybridtls/hybridtls/kex/internal/kemtest"
	"github.com/hybridtls/hybridtls/kex/internal/packing"
)

// The digests are of the known answers and the output of release 1.2.0 of CryptoLabInc/SMAUG-T.
var knownAnswers = []struct {
	*scheme
	answers    kemtest.Answers
	wholeFile  string // with all its 100 records
	rejections string // of the first ciphertext with its first or its last bit flipped, and of zeros
}{
	{
		mode1, kemtest.Answers{Folder: "smaug-t", File: "mode1.rsp", Records: 10, First: "e43bd4d3 4b3a85b1 70a39fc2 e3ac0c5c", All: "a6129a8a5c42a980041f7907ac49c449"},
		"eaa19060fed221b98ec04c204706ba33", "1fb3593b53ac76e751bd2f4e02b3ca88",
	},
	{
		mode3, kemtest.Answers{Folder: "smaug-t", File: "mode3.rsp", Records: 10, First: "9904d868 30983e5b bf3b937b e56977f4", All: "d22be22801037983f4fd47ff80f52d60"},
		"2bcec82347ba297fd70a035f3eeebdf1", "768144bbff3aac819d29a1781db527d9",
	},
	{
		mode5, kemtest.Answers{Folder: "smaug-t", File: "mode5.rsp", Records: 10, First: "4314ad4b 4391ce18 ed990e6a 977c0af5", All: "40e4cd51372091e18840cd4db1d998da"},
		"0ff3723b1aa2c216d45af27b9051f8bd", "269c305e3983746088abf44747386c1b",
	},
}

func (s *scheme) exchange(random kemtest.Source) kemtest.Exchange {
	key := s.deriveKey(random(seedSize), random(seedSize))
	secret, ciphertext, err := s.encapsulate(key.encoded, (*[seedSize]byte)(random(seedSize)))
	if err != nil {
		panic(err)
	}
	return kemtest.Exchange{Key: key, Ciphertext: ciphertext, Secret: secret}
}

func encodeKey(key hybrid.PrivateKey) (encoded []byte) {
	k := key.(*privateKey)
	for _, s := range k.s {
		var codes poly
		for t := range codes {
			codes[t] = 1 - s[n+t]
		}
		encoded = packing.Append(encoded, codes[:], 2)
	}
	return slices.Concat(encoded, k.rejection[:], k.encoded)
}

func TestKnownAnswers(t *testing.T) {
	for _, c := range knownAnswers {
		t.Run(c.name, func(t *testing.T) {
			c.answers.Check(t, c.exchange, encodeKey)

			e := c.exchange(testenv.NewDRBG(testenv.KATSeeds().Bytes(48)).Bytes)
			first, last, secrets := slices.Clone(e.Ciphertext), slices.Clone(e.Ciphertext), sha256.New()
			first[0] ^= 0x01
			last[len(last)-1] ^= 0x80
			for _, ciphertext := range [][]byte{first, last, make([]byte, len(last))} {
				secrets.Write(Must(e.Key.Decapsulate(ciphertext)))
			}
			if got := fmt.Sprintf("%.16x", secrets.Sum(nil)); got != c.rejections {
				t.Errorf("the rejections have the digest %s, want %s", got, c.rejections)
			}
		})
	}
}

func TestWholeFiles(t *testing.T) {
	for _, c := range knownAnswers {
		seeds, file := testenv.KATSeeds(), sha256.New()
		fmt.Fprintf(file, "# smaugt_%s\n\n", strings.TrimSuffix(c.answers.File, ".rsp"))
		for count := range 100 {
			seed := seeds.Bytes(48)
			e := c.exchange(testenv.NewDRBG(seed).Bytes)
			fmt.Fprintf(file, "count = %d\nseed = %X\npk = %X\nsk = %X\nct = %X\nss = %X\n\n",
				count, seed, e.Key.PublicKey(), encodeKey(e.Key), e.Ciphertext, Must(e.Key.Decapsulate(e.Ciphertext)))
		}
		if got := fmt.Sprintf("%.16x", file.Sum(nil)); got != c.wholeFile {
			t.Errorf("the file of %s has the digest %s, want %s", c.name, got, c.wholeFile)
		}
	}
}

func TestBadInput(t *testing.T) { kemtest.BadInput(t, mode1) }

// A word of zero is unfit at most positions, and no seed is known to give so many.
func TestSparesThatRunOut(t *testing.T) {
	if new(ternary).place(new([signsEnd]byte), mode1.weight) {
		t.Error("a stream of zeros gives a secret")
	}
}

func factors(stream []byte) (f poly, s ternary) {
	for t := range f {
		f[t] = (uint16(stream[3*t])<<8 | uint16(stream[3*t+1])) % (1 << maxLogQ)
		s.set(t, uint16(stream[3*t+2]%3)-1)
	}
	return f, s
}

// The constant streams give the largest sums of either sign.
func TestMultiplication(t *testing.T) {
	for _, stream := range [][]byte{
		sha3.SumSHAKE128(nil, 3*n), make([]byte, 3*n), slices.Repeat([]byte{0xFF, 0xFF, 0}, n), slices.Repeat([]byte{0xFF, 0xFF, 2}, n),
	} {
		f, s := factors(stream)
		want := f
		for i := range n {
			for j := range n {
				want[(i+j)%n] += f[i] * s[n+j] * uint16(1-(i+j)/n*2)
			}
		}
		want.round(maxLogQ, maxLogQ)
		for name, multiply := range map[string]func(sum, f *poly, s *ternary){"kernel": mulAdd, "twin": mulAddGeneric} {
			got := f
			multiply(&got, &f, &s)
			if got.round(maxLogQ, maxLogQ); got != want {
				t.Errorf("the %s is wrong for the stream %.6x", name, stream)
			}
		}
	}
}

func TestTrace(t *testing.T) {
	var sum, f poly
	var s ternary
	secret := func(fill func([]byte)) {
		stream := make([]byte, 3*n)
		fill(stream)
		f, s = factors(stream)
	}
	trace.Check(t, func() []trace.Case {
		return []trace.Case{{Name: "mulAdd", Secret: secret, Run: func() { mulAdd(&sum, &f, &s) }, Twin: func() { mulAddGeneric(&sum, &f, &s) }}}
	})
}

func TestTiming(t *testing.T) { kemtest.Timing(t, 20000, 512, mode1.exchange) }

// All of these streams have no unfit word, so nothing may tell them apart. The control branches on each coefficient.
func TestTimingOfSamplers(t *testing.T) {
	timing.ByHand(t)
	prepare := func(fixed bool) *[signsEnd]byte {
		stream := new([signsEnd]byte)
		if rand.Read(stream[:]); fixed {
			clear(stream[:])
		}
		for t := range n {
			word, left := binary.LittleEndian.Uint16(stream[2*t:]), n-t
			for int(word*uint16(left)) < 1<<16%left {
				word++
			}
			binary.LittleEndian.PutUint16(stream[2*t:], word)
		}
		return stream
	}
	var s ternary
	var e poly
	sample := func(stream *[signsEnd]byte) {
		s.place(stream, mode1.weight)
		e.setNoise(stream[:])
	}
	leaky := func(stream *[signsEnd]byte) {
		sample(stream)
		for t, c := range e {
			if c != 0 {
				s.set(t, c)
			}
		}
	}
	type experiment = timing.Experiment[*[signsEnd]byte]
	t.Run("secrets", func(t *testing.T) { experiment{Samples: 50000, Prepare: prepare, Run: sample}.WantConstant(t) })
	t.Run("control", func(t *testing.T) { experiment{Samples: 50000, Prepare: prepare, Run: leaky}.WantLeak(t) })
}

func FuzzSMAUGT1(f *testing.F) { kemtest.Fuzz(f, mode1, mode1.exchange(kemtest.Fixed())) }
func FuzzSMAUGT3(f *testing.F) { kemtest.Fuzz(f, mode3, mode3.exchange(kemtest.Fixed())) }
func FuzzSMAUGT5(f *testing.F) { kemtest.Fuzz(f, mode5, mode5.exchange(kemtest.Fixed())) }

func BenchmarkKEM(b *testing.B) {
	for _, c := range knownAnswers {
		b.Run(c.name, func(b *testing.B) { kemtest.Benchmark(b, c.scheme) })
	}
}
