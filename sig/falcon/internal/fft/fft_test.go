package fft

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"
)

func randomCoefficients(n int) []int16 {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	coefficients := make([]int16, n)
	for i := range coefficients {
		coefficients[i] = int16(random.Uint64())
	}
	return coefficients
}

func TestValuesAtRoots(t *testing.T) {
	for n := 2; n <= maxDegree; n *= 2 {
		coefficients := randomCoefficients(n)
		p := New(coefficients)
		for j, got := range p {
			var want complex128
			root := cmplx.Rect(1, math.Pi*float64(4*j+1)/float64(n))
			for _, c := range slices.Backward(coefficients) {
				want = want*root + complex(float64(c), 0)
			}
			if !(cmplx.Abs(complex(got.Re, got.Im)-want) < 1e-5) {
				t.Fatalf("degree %d, root %d: %v, want %v", n, j, got, want)
			}
		}
		back := make([]int16, n)
		Round(back, p)
		if !slices.Equal(back, coefficients) {
			t.Errorf("degree %d: Round does not undo New", n)
		}
	}
}

func digest(p Poly) string {
	h := sha256.New()
	binary.Write(h, binary.LittleEndian, p)
	return fmt.Sprintf("%.8x", h.Sum(nil))
}

// Signatures seldom show a difference in the last bit, so this looks at the bits
// themselves. The digest is our own output on amd64, which fuses nothing.
func TestSameBitsEverywhere(t *testing.T) {
	a := New(randomCoefficients(maxDegree))
	p := slices.Clone(a)
	p.Scale(0.1)
	p.AddMul(p, a)
	p.AddMulDiff(a, p, a)
	p.Split(p)
	for i := 0; i < len(p); i += 2 {
		even, odd := SplitDegree4(p[i], p[i+1])
		p[i], p[i+1] = MergeDegree4(even.Add(Complex{Re: odd.Norm()}), odd.Mul(even))
	}
	if got, want := digest(p), "4c412f0306bed65e"; got != want {
		t.Errorf("digest is %s, want %s", got, want)
	}
}

func TestKernelsMatchPortable(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for size := 1; size <= maxDegree/2; size *= 2 {
		fresh := func() Poly {
			value := func() float64 {
				return []float64{0, math.Copysign(0, -1), 1, random.NormFloat64(), 1e9 * random.NormFloat64()}[random.IntN(5)]
			}
			p := make(Poly, size)
			for i := range p {
				p[i] = Complex{value(), value()}
			}
			return p
		}
		a, b, c := fresh(), fresh(), fresh()
		check := func(name string, chosen, portable func(Poly)) {
			got := fresh()
			want := slices.Clone(got)
			chosen(got)
			portable(want)
			if digest(got) != digest(want) {
				t.Errorf("%s differs on %d values", name, size)
			}
		}
		check("mul", func(p Poly) { mul(p, a, b) }, func(p Poly) { mulGeneric(p, a, b) })
		check("aliased mul", func(p Poly) { mul(p, p, p) }, func(p Poly) { mulGeneric(p, p, p) })
		check("addMul", func(p Poly) { addMul(p, a, b) }, func(p Poly) { addMulGeneric(p, a, b) })
		check("addMulDiff", func(p Poly) { addMulDiff(p, a, b, c) }, func(p Poly) { addMulDiffGeneric(p, a, b, c) })
		for h := 1; h < size; h *= 2 {
			roots := splitRoots[h : 2*h]
			check("merge", func(p Poly) { merge(p, roots) }, func(p Poly) { mergeGeneric(p, roots) })
			check("split", func(p Poly) { split(p, a, roots) }, func(p Poly) { splitGeneric(p, a, roots) })
			check("aliased split", func(p Poly) { split(p, p, roots) }, func(p Poly) { splitGeneric(p, p, roots) })
		}
	}
}
