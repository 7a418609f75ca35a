package modq

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// samples returns polynomials at the edges of the range, and random ones.
func samples(n int) (all []Poly) {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	add := func(coefficient func(i int) int) {
		p := make(Poly, n)
		for i := range p {
			p[i] = uint16(coefficient(i))
		}
		all = append(all, p)
	}
	edges := []int{0, 1, Q / 2, Q/2 + 1, Q - 1}
	for _, edge := range edges {
		add(func(int) int { return edge })
		add(func(i int) int { return i & 1 * edge })
	}
	for range 10 {
		add(func(int) int { return random.IntN(Q) })
		add(func(int) int { return edges[random.IntN(len(edges))] })
	}
	return all
}

func TestKernelsMatchPortable(t *testing.T) {
	for _, n := range []int{512, 1024} {
		all := samples(n)
		for i, a := range all {
			check := func(name string, chosen, portable func([]uint16)) {
				got, want := slices.Clone(a), slices.Clone(a)
				chosen(got)
				portable(want)
				if !slices.Equal(got, want) {
					t.Errorf("%s differs on sample %d of degree %d", name, i, n)
				}
			}
			check("ntt", ntt, nttGeneric)
			check("inverse", inverse, inverseGeneric)
			check("square", func(p []uint16) { mulValues(p, p) }, func(p []uint16) { mulGeneric(p, p) })
			for _, b := range all {
				check("mul", func(p []uint16) { mulValues(p, NTTPoly(b)) }, func(p []uint16) { mulGeneric(p, NTTPoly(b)) })
				if got, want := squaredDistance(a, b), squaredDistanceGeneric(a, b); got != want {
					t.Errorf("squared distance is %d, want %d", got, want)
				}
			}
		}
	}
}

func TestProductAndQuotient(t *testing.T) {
	for _, n := range []int{512, 1024} {
		all := samples(n)
		for _, a := range all[len(all)-4:] {
			b := Poly(append([]uint16{Q - 1, 5, 0, 77}, make([]uint16, n-4)...))
			want := make(Poly, n)
			for i, x := range a {
				for j, y := range b[:4] {
					term := int(x) * int(y) % Q
					if i+j >= n {
						term = Q - term
					}
					want[(i+j)%n] = uint16((int(want[(i+j)%n]) + term) % Q)
				}
			}
			product, divisor := slices.Clone(a).NTT(), b.NTT()
			product.Mul(divisor)
			if !slices.Equal(slices.Clone(product).Inverse(), want) {
				t.Errorf("degree %d: product differs from the schoolbook's", n)
			}
			if !product.Div(divisor) || !slices.Equal(product.Inverse(), a) {
				t.Errorf("degree %d: division does not undo multiplication", n)
			}
			divisor[n/3] = 0
			if product.Div(divisor) {
				t.Errorf("degree %d: divided by a zero divisor", n)
			}
		}
	}
}
