package isogeny

import "github.com/hybridtls/hybridtls/kex/sike/internal/field"

// A Dual is the dual of a chain, which [Curve.Walk] records.
type Dual[F field.Fp] struct{ steps []dualStep[F] }

// A dualStep undoes a step. For degree 3 it is a step itself. For the others, with
// k = X/Z as for the step:
//
//	degree 2: x ↦ (x + 1)² / 4kx
//	degree 4: x ↦ ((k² − 1)w + k² + 1) / 2k,
//	          w = (x + 1)²((x + 1)² − v) / v(x − 1)², v = 4(1 − k⁴)x
type dualStep[F field.Fp] struct {
	degree int
	first  field.Pair[F] // (Z, X), or the folded kernel, or (Z⁴, Z⁴ − X⁴)
	second field.Pair[F] // (X² + Z²)(X ± Z)², for degree 4
}

// set makes d the dual of s, which has the kernel k and leads to curve. For degree
// 3, image is that of a point of order 3 outside the kernel.
func (d *dualStep[F]) set(s *step[F], curve, k, image *field.Pair[F]) {
	switch d.degree = s.degree; s.degree {
	case 2:
		d.first.Set(k.Second(), k.First())
	case 3:
		d.first.Fold(image)
	case 4:
		var t field.Pair[F]
		d.first.Set(curve.First(), curve.Difference())
		d.second.Square(&s.kernel)
		t.Set(s.squares.Second(), s.squares.Second())
		d.second.Mul(&d.second, &t)
	}
}

// Image returns the image of p, a point of the chain's last curve, on its first.
func (d *Dual[F]) Image(p Point[F]) Point[F] {
	if d.steps[0].degree != 3 {
		return d.evenImage(p)
	}
	point := [1]field.Pair[F]{p.pair()}
	s := step[F]{degree: 3}
	for i := len(d.steps) - 1; i >= 0; i-- {
		s.kernel = d.steps[i].first
		s.push(point[:])
	}
	return pointOf(&point[0])
}

// evenImage keeps the point folded from one step to the next.
func (d *Dual[F]) evenImage(p Point[F]) Point[F] {
	f := p.pair()
	f.Fold(&f)
	var t field.Pair[F]
	for i := len(d.steps) - 1; i >= 0; i-- {
		s := &d.steps[i]
		f.Square(&f)
		t.Set(f.First(), f.Difference())
		t.Mul(&t, &s.first)
		if s.degree == 2 {
			f.Fold(&t)
			continue
		}
		t.Set(t.Difference(), f.Difference())
		t.Mul(&t, &f) // the numerator of w, and its denominator over Z⁴ − X⁴
		f.Set(t.First(), t.First())
		t.Set(t.Second(), t.Second())
		t.Mul(&t, &s.second)
		f.Sub(&f, &t)
	}
	sum, difference := f.Split()
	return Point[F]{sum.Plus(difference), sum.Minus(difference)}
}
