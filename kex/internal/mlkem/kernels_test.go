package mlkem

import (
	"bytes"
	"crypto/sha3"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func randomPoly(low, high int16) (f poly) {
	for i := range f {
		f[i] = low + rand.N(high-low+1)
	}
	return f
}

// extremes returns polys within ±q, first those that make sums grow fastest.
func extremes() []poly {
	var list []poly
	for pattern := range 2 * n {
		var f poly
		for i := range f {
			f[i] = q
			if (i&pattern != 0) != (pattern >= n) {
				f[i] = -q
			}
		}
		list = append(list, f)
	}
	for range 100 {
		list = append(list, randomPoly(-q, q))
	}
	return append(list, poly{})
}

func wantCongruent(t *testing.T, name string, got, want poly) {
	t.Helper()
	for i := range got {
		if got[i] < -q || got[i] > q || (got[i]-want[i])%q != 0 {
			t.Fatalf("%s: coefficient %d is %d, want %d", name, i, got[i], want[i])
		}
	}
}

func TestRingKernels(t *testing.T) {
	list := extremes()
	for i, f := range list {
		for name, twins := range map[string][2]func(*poly){"ntt": {ntt, nttGeneric}, "inverseNTT": {inverseNTT, inverseNTTGeneric}} {
			got, want := f, f
			twins[0](&got)
			twins[1](&want)
			wantCongruent(t, name, got, want)
		}
		for _, g := range [][]poly{{f, f, f, f}, list[i/2:][:2+i%3]} {
			var got, want poly
			innerProduct(&got, slices.Repeat([]poly{f}, len(g)), g)
			innerProductGeneric(&want, slices.Repeat([]poly{f}, len(g)), g)
			wantCongruent(t, "innerProduct", got, want)
		}
		for name, twins := range map[string][2]func(f, g *poly){"add": {add, addGeneric}, "sub": {sub, subGeneric}} {
			got, want := f, f
			twins[0](&got, &list[i/2])
			twins[1](&want, &list[i/2])
			if got != want {
				t.Fatalf("%s differs from its twin", name)
			}
		}
	}
}

// TestRounding tries every value against the specification's formulas.
func TestRounding(t *testing.T) {
	for d := 1; d < 12; d++ {
		for name, c := range map[string]struct {
			twins [2]func(*poly, int)
			limit int
			want  func(int) int
		}{
			"compress":   {[2]func(*poly, int){compress, compressGeneric}, q, func(x int) int { return (x<<(d+1) + q) / (2 * q) % (1 << d) }},
			"decompress": {[2]func(*poly, int){decompress, decompressGeneric}, 1 << d, func(y int) int { return (2*y*q + 1<<d) / (2 << d) }},
		} {
			for start := 0; start < c.limit; start += n {
				var f, want poly
				for i := range f {
					f[i], want[i] = int16((start+i)%c.limit), int16(c.want((start+i)%c.limit))
				}
				for _, kernel := range c.twins {
					got := f
					if kernel(&got, d); got != want {
						t.Fatalf("%s to %d bits is wrong from %d", name, d, start)
					}
				}
			}
		}
	}
}

func TestPacking(t *testing.T) {
	for d := 1; d <= 12; d++ {
		for _, f := range []poly{{}, randomPoly(1<<d-1, 1<<d-1), randomPoly(0, 1<<d-1)} {
			var got, want packed
			pack(&got, &f, d)
			packGeneric(&want, &f, d)
			copy(got[32*d:], RandomBytes(16))
			var back, twin poly
			unpack(&back, &got, d)
			unpackGeneric(&twin, &got, d)
			if !bytes.Equal(got[:32*d], want[:32*d]) || back != f || twin != f {
				t.Fatalf("packing %d bits differs from its twin, or does not come back", d)
			}
		}
	}
}

func TestSamplingKernels(t *testing.T) {
	for range 1000 {
		in := block(RandomBytes(len(block{})))
		var got, want [perBlock]int16
		if !slices.Equal(got[:rejectVarTime(&got, &in)], want[:rejectGenericVarTime(&want, &in)]) {
			t.Fatalf("rejection differs from its twin on %x", in)
		}
		for eta := 2; eta <= 3; eta++ {
			f := randomPoly(0, 1<<(2*eta)-1)
			twin := f
			binomial(&f, eta)
			if binomialGeneric(&twin, eta); f != twin {
				t.Fatalf("the binomial of η = %d differs from its twin", eta)
			}
		}
	}
}

// Random blocks seldom have a candidate beside q, and never have all or none accepted.
func TestRejectionAtItsEdges(t *testing.T) {
	edges := []int16{0, q - 1, q, 1<<12 - 1}
	for subset := range 256 {
		for _, choice := range [][2]int{{0, 3}, {1, 2}} {
			var candidates poly
			var want []int16
			for i := range perBlock {
				if candidates[i] = edges[choice[subset>>(i%8)&1]]; candidates[i] < q {
					want = append(want, candidates[i])
				}
			}
			var encoded packed
			packGeneric(&encoded, &candidates, 12)
			var got struct{ accepted, beyond [perBlock]int16 }
			count := rejectVarTime(&got.accepted, (*block)(encoded[:]))
			if !slices.Equal(got.accepted[:count], want) || got.beyond != [perBlock]int16{} {
				t.Fatalf("of %v, rejection keeps %d: %v", candidates[:8], count, got)
			}
		}
	}
}

func TestSponges(t *testing.T) {
	var tasks []task
	var got, want [][]byte
	for size := range 2*rate256 + 2 {
		in, h, out := RandomBytes(size), new([32]byte), make([]byte, size+1)
		sum := sha3.Sum256(in)
		tasks = append(tasks, hashH(h, in), shake256(out, in))
		got, want = append(got, h[:], out), append(want, sum[:], sha3.SumSHAKE256(in, len(out)))
	}
	if new(sponges).run(tasks); !slices.EqualFunc(got, want, bytes.Equal) {
		t.Error("the sponges differ from crypto/sha3")
	}
}
