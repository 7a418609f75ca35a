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
	degree int
	kernel folded[F]
	zz4    field.Element[F] // 4Z² of the kernel, for degree 4
}

// take sets s to the step with kernel k, and moves e to its codomain. Of the
// curve's three values it sets only the two that the chain needs next.
func (s *step[F]) take(e *Curve[F], degree int, k *Point[F]) {
	s.degree = degree
	s.kernel.set(k)
	var t field.Element[F]
	switch degree {
	case 2:
		e.c4.Square(&k.Z)
		e.plus = e.c4.Minus(k.X.Squared())
	case 3:
		// a ± 2c = (Z ∓ X)(Z ± 3X)³
		var sum, diff, xx4 field.Element[F]
		sum.Square(&s.kernel.sum)
		diff.Square(&s.kernel.diff)
		t.LazyAdd(&k.X, &k.X)
		xx4.Square(&t)
		cubeTimes(&e.plus, &sum, &diff, &xx4)
		cubeTimes(&e.minus, &diff, &sum, &xx4)
	case 4:
		t.Square(&k.X)
		e.plus.Square(&t)
		t.Square(&k.Z)
		e.c4.Square(&t)
		t.LazyAdd(&t, &t)
		s.zz4.LazyAdd(&t, &t)
	}
}

// cubeTimes sets z to (Z − X)(Z + 3X)³, given s = (Z + X)², d = (Z − X)² and 4X².
func cubeTimes[F field.Fp](z, s, d, xx4 *field.Element[F]) {
	var square, rest field.Element[F]
	field.LazyAddSub(&square, &rest, s, xx4)
	square.LazyAdd(&square, &square)
	square.LazySub(&square, d) // (Z + 3X)², below 12p
	z.Mul(&square, &rest)
}

// push replaces the points by their images.
func (s *step[F]) push(points []Point[F]) {
	var f folded[F]
	var x, z, t field.Element[F]
	for i := range points {
		p := &points[i]
		f.set(p)
		f.cross(&x, &z, &s.kernel)
		if s.degree > 2 {
			x.Square(&x)
			z.Square(&z)
		}
		if s.degree == 4 {
			t.Mul(&f.sum, &f.diff)
			t.Mul(&t, &s.zz4)
			p.X.LazyAdd(&x, &t)
			p.Z.LazySub(&z, &t)
		}
		p.X.Mul(&p.X, &x)
		p.Z.Mul(&p.Z, &z)
	}
}

// Push3 replaces the points by their images under the step of degree 3 with
// kernel k.
func Push3[F field.Fp](k *Point[F], points []Point[F]) {
	s := step[F]{degree: 3}
	s.kernel.set(k)
	s.push(points)
}

// A Dual is the dual of a step of degree 2 or 4. With k as for the step:
//
//	degree 2: x ↦ (x + 1)² / 4kx
//	degree 4: x ↦ ((k² − 1)w + k² + 1) / 2k,
//	          w = (x + 1)²((x + 1)² − v) / v(x − 1)², v = 4(1 − k⁴)x
type Dual[F field.Fp] struct {
	degree     int
	k          Point[F]
	squares    folded[F]        // X² + Z² and X² − Z²
	z4, v, xz2 field.Element[F] // Z⁴, Z⁴ − X⁴ and 2XZ
}

// Set makes d the dual of the step with kernel k.
func (d *Dual[F]) Set(degree int, k *Point[F]) {
	d.degree, d.k = degree, *k
	var squares Point[F]
	squares.X.Square(&k.X)
	squares.Z.Square(&k.Z)
	d.squares.set(&squares)
	d.z4.Square(&squares.Z)
	d.v.Square(&squares.X)
	d.v.LazySub(&d.z4, &d.v)
	d.xz2.LazyAdd(&k.X, &k.Z)
	d.xz2.Square(&d.xz2)
	d.xz2.LazySub(&d.xz2, &d.squares.sum)
}

// PullBack returns the image of p under the dual of a whole chain.
func PullBack[F field.Fp](steps []Dual[F], p Point[F]) Point[F] {
	var f folded[F]
	var v, w field.Element[F]
	for i := len(steps) - 1; i >= 0; i-- {
		d := &steps[i]
		f.set(&p)
		f.sum.Square(&f.sum)
		f.diff.Square(&f.diff)
		v.LazySub(&f.sum, &f.diff)
		if d.degree == 2 {
			p.X.Mul(&f.sum, &d.k.Z)
			p.Z.Mul(&v, &d.k.X)
			continue
		}
		v.Mul(&v, &d.v)
		w.Mul(&f.sum, &d.z4)
		w.LazySub(&w, &v)
		w.Mul(&w, &f.sum)  // the numerator of w
		v.Mul(&v, &f.diff) // its denominator
		w.Mul(&w, &d.squares.diff)
		p.Z.Mul(&v, &d.xz2)
		v.Mul(&v, &d.squares.sum)
		p.X = w.Plus(v)
	}
	return p
}
