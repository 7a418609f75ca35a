package sidh

import (
	"errors"
	"sync"

	"github.com/hybridtls/hybridtls/kex/sike/internal/field"
	"github.com/hybridtls/hybridtls/kex/sike/internal/isogeny"
	"github.com/hybridtls/hybridtls/kex/sike/internal/pairing"
	"github.com/hybridtls/hybridtls/kex/sike/internal/scalar"
)

// errSearch has a probability far below 2⁻¹⁰⁰.
var errSearch = errors.New("found no torsion basis that the format can express")

// In the compressed sets the key's owner takes the 2-side. Each party sends its
// curve, hints that lead to a basis on it, and the coordinates in that basis of
// the images of the other's basis.
type compressed[F field.Fp] struct {
	sides[F]
	c3  int
	u   field.Element[F]
	t3  isogeny.Point[F]
	rho [2][listedRhos]uint64

	// A client needs only the tables for keys, and a server only the others.
	pairings2, pairings3 func() *pairing.Basis[F]
}

// NewCompressed builds the tables of a compressed set, but for the large ones,
// which wait for their first use.
func NewCompressed[F field.Fp](p *Params) Exchange {
	s := &compressed[F]{
		sides: newSides[F](p, &p.compressed),
		c3:    p.c3,
		u:     field.New[F](p.u[0], p.u[1]),
		t3:    isogeny.At(constant[F](p.xT3)),
		rho:   listRhos[F](),
	}
	s.pairings2 = sync.OnceValue(func() *pairing.Basis[F] {
		p2 := pairing.Point[F]{X: s.two.Basis[0].X, Y: constant[F](p.yP2)}
		q2 := pairing.Point[F]{X: s.two.Basis[1].X, Y: constant[F](p.yQ2)}
		return pairing.NewBasis(p2, q2, s.two.Ring, s.three.Ring)
	})
	s.pairings3 = sync.OnceValue(func() *pairing.Basis[F] {
		p3, q3 := lift(s.three.Basis)
		return pairing.NewBasis(p3, q3, s.three.Ring, s.two.Ring)
	})
	return s
}

// lift returns P and Q in full, for a basis on the starting curve. Their common
// sign depends on the projective coordinates of P.
func lift[F field.Fp](b isogeny.Basis[F]) (p, q pairing.Point[F]) {
	root, _ := isogeny.YSquared(field.New[F](pairing.StartA, 0), b[0]).Sqrt()
	zz, inverse := b[0].Z.Squared(), root.Twice()
	field.Invert(&b[0].Z, &b[1].Z, &b[2].Z, &inverse)
	var x [3]field.Element[F]
	for i := range x {
		x[i] = b[i].X.Times(b[i].Z)
	}
	p = pairing.Point[F]{X: x[0], Y: root.Times(b[0].Z.Squared())}
	q = pairing.Point[F]{X: x[1], Y: pairing.TwiceYProduct(x).Times(inverse).Times(zz)}
	return p, q
}

func (s *compressed[F]) Sizes() Sizes {
	return Sizes{
		Scalar:    s.two.Size(),
		PublicKey: 3*s.three.Size() + field.Size[F]() + 3,
		Kernel:    field.Size[F](),
		Coins:     s.size3(),
		C0:        4*s.two.Size() + field.Size[F]() + 2,
	}
}

// A matrix holds the coordinates of P and Q in another basis W1, W2:
// P = [a0]W1 + [b0]W2 and Q = [a1]W1 + [b1]W2.
type matrix struct{ a0, b0, a1, b1 scalar.Int }

func (m matrix) determinant(r *scalar.Ring) scalar.Int {
	return r.Sub(r.Mul(m.a0, m.b1), r.Mul(m.a1, m.b0))
}

// adjugate returns the inverse of m times its determinant.
func (m matrix) adjugate(r *scalar.Ring) matrix {
	return matrix{m.b1, r.Neg(m.b0), r.Neg(m.a1), m.a0}
}

func (m matrix) over(r *scalar.Ring, unit scalar.Int) matrix {
	k := r.Inverse(unit)
	return matrix{r.Mul(m.a0, k), r.Mul(m.b0, k), r.Mul(m.a1, k), r.Mul(m.b1, k)}
}

// kernel returns a generator of the group of P + [k]Q on e, up to the cofactor,
// where w is the basis that m refers to. The prime divides k, so that point is
// a unit times W1 + [t]W2 if a0 is a unit, and times W2 + [t]W1 if not: which one
// is public. The inverse of the unit is τ.
func kernel[F field.Fp](e *isogeny.Curve[F], w isogeny.Basis[F], r *scalar.Ring, m matrix, k scalar.Int) (_ isogeny.Point[F], tau scalar.Int) {
	alpha, beta := r.Add(m.a0, r.Mul(k, m.a1)), r.Add(m.b0, r.Mul(k, m.b1))
	if !r.IsUnitVarTime(m.a0) {
		alpha, beta, w[0], w[1] = beta, alpha, w[1], w[0]
	}
	tau = r.Inverse(alpha)
	return e.Combine(w, r.Mul(tau, beta), r.Bits), tau
}

// readScalars fills xs from the start of b, and returns the rest of b and whether
// all were reduced.
func readScalars(r *scalar.Ring, b []byte, xs ...*scalar.Int) (rest []byte, ok bool) {
	for _, x := range xs {
		*x, b = scalar.FromBytes(b[:r.Size()]), b[r.Size():]
		if !r.Contains(*x) {
			return nil, false
		}
	}
	return b, true
}

func appendScalars(r *scalar.Ring, b []byte, xs ...scalar.Int) []byte {
	for _, x := range xs {
		b = x.Append(b, r.Size())
	}
	return b
}

// readCurve reads a coefficient other than 0 and ±2.
func readCurve[F field.Fp](b []byte) (a field.Element[F], e isogeny.Curve[F], err error) {
	a, ok := field.Decode[F](b)
	if ok == 0 {
		return a, e, errUnreduced
	}
	if e = isogeny.NewCurve(a); e.IsElliptic()&^a.IsZero() == 0 {
		return a, e, errSingular
	}
	return a, e, nil
}

// elligator returns x = −a/d and −x − a. If d − 1 is a non-square, exactly one of
// them is on the curve. Z is in Fp, so they count as affine for the sign of a
// ciphertext.
func elligator[F field.Fp](a, d field.Element[F]) [2]isogeny.Point[F] {
	x, z := a.Times(d.Conj()).Neg(), d.Times(d.Conj())
	return [2]isogeny.Point[F]{{X: x, Z: z}, {X: x.Plus(a.Times(z)).Neg(), Z: z}}
}

func (s *compressed[F]) NewKey(random []byte) (Key, error) {
	k := scalar.FromBytes(random).Low(s.two.Bits)
	k[0] &^= 1
	generator := s.two.Combine(k)

	e := s.start
	var dual isogeny.Dual[F]
	e.Walk(s.two.chain, generator, nil, &dual)
	public, err := s.compressKey(e.A(), &dual)
	return Key{
		Scalar: k.Append(nil, s.two.Size()),
		Public: public,
		Kernel: generator.X.Times(generator.Z.Inverse()).Append(nil),
	}, err
}

func (s *compressed[F]) senderScalar(coins []byte) scalar.Int {
	return scalar.FromBytes(coins).Low(s.c3).MulAdd(3, 0)
}

func (s *compressed[F]) Send(publicKey, coins []byte) (c0, j []byte, err error) {
	e, basis, m, err := s.parseKey(publicKey)
	if err != nil {
		return nil, nil, err
	}
	r := s.senderScalar(coins)
	k, _ := kernel(&e, basis, s.three.Ring, m, r)
	e.Double(&k, s.two.Exponent)
	j, ok := s.three.agree(e, k)
	if ok == 0 {
		return nil, nil, errKernel
	}

	e = s.start
	var dual isogeny.Dual[F]
	e.Walk(s.three.chain, s.three.Combine(r), []isogeny.Point[F]{s.t3}, &dual)
	c0, err = s.compressMessage(e.A(), &dual)
	return c0, j, err
}

// Receive does not compress again. It checks that the sender's isogeny has the
// right codomain, and maps the key's kernel to the one that c0 gave. Some altered
// coefficients pass that check, and which do depends on the key, so a key must
// receive only once.
func (s *compressed[F]) Receive(key Key, c0 []byte, coins func(j []byte) []byte) field.Choice {
	e, basis, m, valid := s.parseMessage(c0)
	if !valid {
		return 0
	}
	k, tau := kernel(&e, basis, s.two.Ring, m, scalar.FromBytes(key.Scalar))
	e.Triple(&k, s.three.Exponent)
	j, ok := s.two.agree(e, k)

	x, _ := field.Decode[F](key.Kernel)
	again, carried := s.start, []isogeny.Point[F]{isogeny.At(x)}
	again.Walk(s.three.chain, s.three.Combine(s.senderScalar(coins(j))), carried, nil)
	return ok & again.Equal(&e) & again.MultiplyOdd(carried[0], tau, s.two.Bits).Equal(k)
}
