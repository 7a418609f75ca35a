package isogeny

import "github.com/hybridtls/hybridtls/kex/sike/internal/field"

// A step is an isogeny of degree 2, 3 or 4. With k the x-coordinate of a
// generator of its kernel, it is this one and not merely isomorphic to it:
//
//	degree  new A                 image of x
//	2       2 − 4k²               x(kx − 1) / (x − k)
//	3       (1 + 18k² − 27k⁴)/4k  x(kx − 1)² / (x − k)²
//	4       4k⁴ − 2               x(kx − 1)²((k² + 1)x − 2k) / (x − k)²(k² + 1 − 2kx)
type step[F field.Fp] struct {
	degree  int
	kernel  field.Pair[F] // folded
	squares field.Pair[F] // X² − Z² and X² + Z² of the kernel, for degree 4
}

// take sets s to the step with kernel k, and curve to its codomain.
func (s *step[F]) take(curve *field.Pair[F], degree int, k *field.Pair[F]) {
	s.degree = degree
	s.kernel.Fold(k)
	var t field.Pair[F]
	switch degree {
	case 2:
		t.Set(k.Second(), k.First())
		t.Square(&t)
		curve.Set(t.First(), t.Difference())
	case 3:
		// a ± 2c = (X ∓ Z)(3X ± Z)³
		t.Set(k.First(), k.First())
		t.Add(&t, &t)
		t.Add(&t, &s.kernel) // weight 4
		curve.Set(k.Difference(), k.Sum())
		for range 3 {
			curve.Mul(curve, &t)
		}
		curve.Set(curve.Difference(), curve.First())
	case 4:
		t.Square(k)
		s.squares.Set(t.Difference(), t.Sum())
		t.Set(t.Second(), t.First())
		curve.Square(&t)
	}
}

// push replaces the points by their images.
func (s *step[F]) push(points []field.Pair[F]) {
	var t field.Pair[F]
	for i := range points {
		p := &points[i]
		cross(&t, p, &s.kernel)
		if s.degree > 2 {
			t.Square(&t)
		}
		if s.degree == 4 {
			// With t = (u, v), the other factors are k²u − v and k²v − u.
			p.Fold(&t)
			p.Mul(p, &s.squares)
			p.Fold(p)
		}
		p.Mul(p, &t)
	}
}
