package ntruplus

import (
	"slices"
	"testing"

	"github.com/hybridtls/hybridtls/hybrid"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex/internal/kemtest"
)

// The digests are of the files in the KAT folder of ntruplus/ntruplus at 3991b2a.
var sets = []struct {
	*scheme
	first, all string
}{
	{ntruPlus768, "f8543b89 a53c35ee b63d68b3 fded8836", "ad90ea47babca295f3376c0a2ba22eab"},
	{ntruPlus864, "b2997afd eba7fe9b a1df7078 124839c5", "dd2f900d589bc03d961ef6c1f287ac24"},
	{ntruPlus1152, "ed357dd7 afced965 8c996a46 d58d95f1", "9319dedb82d6d1e96bb5fb8daf6411a9"},
}

func (s *scheme) exchange(random kemtest.Source) (e kemtest.Exchange) {
	var err error
	e.Key = s.generateKey(random)
	if e.Secret, e.Ciphertext, err = s.encapsulate(e.Key.PublicKey(), random(s.n/8)); err != nil {
		panic(err)
	}
	return e
}

func TestKnownAnswers(t *testing.T) {
	for _, s := range sets {
		t.Run(s.name, func(t *testing.T) {
			answers := kemtest.Answers{Folder: "ntruplus", File: "ntruplus" + s.name[len("NTRU+"):] + ".rsp", Records: 100, First: s.first, All: s.all}
			answers.Check(t, s.exchange, func(key hybrid.PrivateKey) []byte {
				k := key.(*privateKey)
				return slices.Concat(s.encode(k.f[:s.n]), s.encode(k.hInverse[:s.n]), k.publicHash)
			})
		})
	}
}

func TestBadInput(t *testing.T) { kemtest.BadInput(t, ntruPlus864, kemtest.OutOfRange) }

// A failure must not give a secret that the sender could compute, such as zeros or the hash of a wrong message.
func TestFailureGivesRandomSecret(t *testing.T) {
	e := ntruPlus768.exchange(kemtest.Fixed())
	for _, bad := range [][]byte{kemtest.Altered(e.Ciphertext, 0), make([]byte, len(e.Ciphertext))} {
		if secret := Must(e.Key.Decapsulate(bad)); slices.Equal(secret, Must(e.Key.Decapsulate(bad))) {
			t.Errorf("two failures both gave %x", secret)
		}
	}
}

// Only Decode's own check can refuse a coefficient that is wrong by 2, because the message stays the same.
func TestUnpad(t *testing.T) {
	for x := -1; x <= 1; x++ {
		for minus := range 2 {
			p := slices.Repeat([]uint32{q}, 8)
			p[5] = uint32(q + x)
			message, valid := unpad(p, []byte{0, byte(minus << 5)})
			if bit := x + minus; (valid == 1) != (bit == 0 || bit == 1) || int(message[0]) != bit&1<<5 {
				t.Errorf("%d with the pad %d gives %08b, valid %d", x, minus, message, valid)
			}
		}
	}
}

func TestSmallArithmetic(t *testing.T) {
	for x := -q / 2; x <= q/2; x++ {
		residue := uint32(x+q) % q
		if got := int(centredMod3(residue)) - q; got < -1 || got > 1 || (x-got)%3 != 0 {
			t.Fatalf("%d modulo 3 is %d", x, got)
		}
		if large := 359*q - 1 - residue; newFactor(residue).times(large) != large%q*residue%q {
			t.Fatalf("%d times %d is wrong", residue, large)
		}
	}
}

// A peer chooses the ciphertext, so the inverse transform must hold its bounds for the largest coefficients.
func TestTransformAtItsBounds(t *testing.T) {
	for _, s := range sets {
		for _, period := range []int{s.n, s.n / 2, s.n / 6, s.ring().d} {
			want := make([]uint32, s.n)
			for i := range want {
				want[i] = uint32(1-i/period%2) * (q - 1)
			}
			p := slices.Clone(want)
			s.ring().inverseNTT(p)
			s.ring().ntt(p)
			if !slices.Equal(p, want) {
				t.Errorf("%s: the transforms are not inverses for runs of %d", s.name, period)
			}
		}
	}
}

func FuzzDegree3(f *testing.F) { kemtest.Fuzz(f, ntruPlus864, ntruPlus864.exchange(kemtest.Fixed())) }
func FuzzDegree4(f *testing.F) { kemtest.Fuzz(f, ntruPlus768, ntruPlus768.exchange(kemtest.Fixed())) }

func TestTiming(t *testing.T) {
	for _, s := range sets[:2] {
		t.Run(s.name, func(t *testing.T) { kemtest.Timing(t, 20000, 512, s.exchange) })
	}
}

func BenchmarkKEM(b *testing.B) {
	for _, s := range sets {
		b.Run(s.name, func(b *testing.B) { kemtest.Benchmark(b, s) })
	}
}
