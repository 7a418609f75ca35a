package fips204

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/hybridtls/hybridtls/internal/asm/keccak"
)

// between returns coefficients from low to high. Some polynomials have only one end, or only both.
func between(low, high int32) (f poly) {
	kind := rand.N(6)
	for i := range f {
		f[i] = [...]int32{low, high, low + rand.Int32N(2)*(high-low), low + rand.N(high-low+1)}[min(kind, 3)]
	}
	return f
}

func TestKernelsMatchTwins(t *testing.T) {
	same := func(name string, equal bool) {
		t.Helper()
		if !equal {
			t.Fatal(name, " differs from its twin")
		}
	}
	for range 300 {
		f, g := between(1-q, q-1), between(0, q-1)
		for name, pair := range map[string][2]func(*poly){
			"ntt":        {ntt, nttGeneric},
			"inverseNTT": {inverseNTT, inverseNTTGeneric},
			"add":        {func(f *poly) { add(f, &g) }, func(f *poly) { addGeneric(f, &g) }},
			"sub":        {func(f *poly) { add(f, &poly{}); sub(f, &g) }, func(f *poly) { addGeneric(f, &poly{}); subGeneric(f, &g) }},
		} {
			got, want := f, f
			pair[0](&got)
			pair[1](&want)
			same(name, got == want)
		}

		var got, want poly
		a, b := []poly{between(-11*q, 11*q)}, []poly{between(-11*q, 11*q)}
		for range rand.N(maxL + 1) {
			a, b = append(a, between(-11*q, 11*q)), append(b, between(0, q-1))
		}
		innerProduct(&got, a, b)
		innerProductGeneric(&want, a, b)
		same("innerProduct", got == want)
		for _, x := range got {
			if x <= -q || x >= q {
				t.Fatal("a product is out of range: ", x)
			}
		}

		var set, twin subset
		f, g = between(0, 1), between(0, 2)
		differences(&set, &f, &g)
		differencesGeneric(&twin, &f, &g)
		same("differences", set == twin)

		for _, d := range []int{4, 6} {
			var out, twin packedHigh
			f = between(0, 1<<d-1)
			packHigh(&out, &f, d)
			packHighGeneric(&twin, &f, d)
			same("packHigh", bytes.Equal(out[:packedSize(d)], twin[:packedSize(d)]))
		}
		for d := 10; d <= 20; d += 2 {
			var in packed
			f = between(1-1<<(d-1), 1<<(d-1))
			appendPacked(in[:0], &f, 1<<(d-1), d)
			unpack(&got, &in, 1<<(d-1), d)
			unpackGeneric(&want, &in, 1<<(d-1), d)
			same("unpack", got == f && want == f)
		}
	}
}

// The inverse transform has no room to spare for the largest input, so it must not overflow there.
func TestTransformsAtTheirBounds(t *testing.T) {
	for range 100 {
		f := between(1-q, q-1)
		g := f
		inverseNTT(&g)
		ntt(&g)
		for i := range f {
			if (int64(f[i])<<32-int64(g[i]))%q != 0 || max(g[i], -g[i]) >= 11*q {
				t.Fatalf("coefficient %d became %d", f[i], g[i])
			}
		}
	}
}

func TestDecomposeEveryValue(t *testing.T) {
	for _, r := range []*rounding{&MLDSA44.rounding, &MLDSA65.rounding} {
		alpha := int32(2 * r.gamma2)
		for start := int32(0); start < q; start += n {
			var f, high, low, twinHigh, twinLow poly
			for i := range f {
				f[i] = min(start+int32(i), q-1)
			}
			decompose(&high, &low, &f, r)
			decomposeGeneric(&twinHigh, &twinLow, &f, r)
			for i, x := range f {
				r0 := x % alpha
				if r0 > alpha/2 {
					r0 -= alpha
				}
				r1 := (x - r0) / alpha
				if x-r0 == q-1 {
					r1, r0 = 0, r0-1
				}
				if high[i] != r1 || low[i] != r0 || twinHigh[i] != r1 || twinLow[i] != r0 {
					t.Fatalf("γ₂ = %d: %d is not split into %d and %d", r.gamma2, x, r1, r0)
				}
			}
		}
	}
}

func TestNormAtEachBound(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set) {
		for _, bound := range []int{s.eta + 1, s.gamma1() - s.beta, s.gamma2 - s.beta, s.gamma2} {
			for i := range n {
				for size := bound - 1; size <= bound+1; size++ {
					for _, x := range []int{size, -size, q - size, size - q} {
						var f poly
						f[i] = int32(x)
						if want := size >= bound; reaches(&f, bound) != want || reachesGeneric(&f, bound) != want {
							t.Fatalf("wrong verdict on %d at %d, for the bound %d", x, i, bound)
						}
					}
				}
			}
		}
	})
}

func TestMatrixCandidatesAtTheBound(t *testing.T) {
	var f poly
	var s keccak.States
	s.Lanes[0][0] = q | (q-1|1<<23)<<24 // the second has the unused bit set
	if filled := acceptVarTime(&f, n-1, &s, 0); filled != n || f[n-1] != q-1 {
		t.Errorf("took %d, and has %d", f[n-1], filled)
	}
}

func TestUseHintAtTheBounds(t *testing.T) {
	for _, r := range []*rounding{&MLDSA44.rounding, &MLDSA65.rounding} {
		top := int32(r.wrap - 1)
		high, low := poly{0, 0, top, top, 5}, poly{0, 1, 1, -1, 1}
		r.useHintVarTime(&high, &low, []byte{0, 1, 2, 3})
		if high != (poly{top, 1, 0, top - 1, 5}) {
			t.Errorf("γ₂ = %d: got %d", r.gamma2, high[:5])
		}
	}
}
