package sidh

import (
	"errors"

	"github.com/hybridtls/hybridtls/kex/sike/internal/field"
	"github.com/hybridtls/hybridtls/kex/sike/internal/isogeny"
	"github.com/hybridtls/hybridtls/kex/sike/internal/pairing"
	"github.com/hybridtls/hybridtls/kex/sike/internal/scalar"
)

// A compressed public key is
//
//	u1 ‖ u2 ‖ u3 ‖ A ‖ 128·swap + t1 ‖ t2 ‖ f1 + 2·f2
//
// The candidates numbered t1 and t2, with the flips f1 and f2, are a basis R, S
// of the 3^e3-torsion up to the cofactor. The matrix of the images of P3 and Q3
// is a multiple of (1, u1, u2, u3), or of (u1, 1, u2, u3) if swap is set.
const (
	swapFlag   = 128
	maxT1      = swapFlag - 1
	maxT2      = 255
	repeatedAt = 21 // this candidate repeats the one before it
)

var (
	errCoefficient = errors.New("a coefficient is out of range")
	errHints       = errors.New("its last three bytes are out of range")
	errDependent   = errors.New("its points are not independent")
	errOffCurve    = errors.New("its points are not on its curve")
)

// candidates returns the two points, by flip, that candidate number t can be.
func (s *compressed[F]) candidates(a field.Element[F], t int) [2]isogeny.Point[F] {
	if t >= repeatedAt {
		t--
	}
	return elligator(a, s.u.Times(field.New[F](uint64(t*t), 0)).Plus(field.New[F](1, 0)))
}

// completeBasis returns R, S and R − S, for the relative sign that makes
// δ = 4·y(R)·y(S) even. It reports whether δ exists.
func completeBasis[F field.Fp](a field.Element[F], r, s isogeny.Point[F]) (isogeny.Basis[F], bool) {
	field.Invert(&r.Z, &s.Z)
	r, s = isogeny.At(r.X.Times(r.Z)), isogeny.At(s.X.Times(s.Z))
	root, ok := isogeny.YSquared(a, r).Times(isogeny.YSquared(a, s)).Sqrt()
	delta := root.Twice().Twice()
	if delta.IsOdd() == 1 {
		delta = delta.Neg()
	}
	product := r.X.Times(s.X)
	half := r.X.Plus(s.X).Times(product.Plus(field.New[F](1, 0))).Plus(a.Times(product).Twice())
	difference := isogeny.Point[F]{X: half.Twice().Plus(delta), Z: r.X.Minus(s.X).Squared().Twice()}
	return isogeny.Basis[F]{r, s, difference}, ok == 1
}

// A pulledCandidate is a candidate with its image under the dual isogeny.
type pulledCandidate[F field.Fp] struct {
	t, flip int
	point   isogeny.Point[F]
	image   pairing.Point[F]
	mu, nu  scalar.Int // the image's coordinates in P3, Q3
}

// findCandidate returns the first candidate from number t to last that is wanted.
//
// The branches here and the logarithms depend only on A and on the image's
// coordinates up to sign, and the public key gives both. The rest of the image
// is secret, and so is the sign that Sqrt picks for it.
func (s *compressed[F]) findCandidate(a field.Element[F], dual *isogeny.Dual[F], t, last int, wanted func(mu, nu scalar.Int) bool) (c pulledCandidate[F], ok bool) {
	for c.t = t; c.t <= last; c.t++ {
		both := s.candidates(a, c.t)
		c.flip = int(1 ^ isogeny.YSquared(a, both[0]).IsSquare())
		c.point = both[c.flip]
		image := dual.Image(c.point)
		c.image.X = image.X.Times(image.Z.Inverse())
		c.image.Y, _ = pairing.YSquared(c.image.X).Sqrt()
		if c.mu, c.nu, ok = s.pairings3().OrientVarTime(&c.image); !ok || wanted(c.mu, c.nu) {
			return c, ok
		}
	}
	return c, false
}

// compressKey encodes the public key for the isogeny whose codomain has the
// coefficient a. The dual is a bijection on the 3^e3-torsion, so the coordinates
// of the candidates' images also tell which of them form a basis.
func (s *compressed[F]) compressKey(a field.Element[F], dual *isogeny.Dual[F]) ([]byte, error) {
	ring := s.three.Ring
	first, ok := s.findCandidate(a, dual, 1, maxT1, func(mu, nu scalar.Int) bool {
		return ring.IsUnitVarTime(mu) || ring.IsUnitVarTime(nu)
	})
	if !ok {
		return nil, errSearch
	}
	second, ok := s.findCandidate(a, dual, first.t+1, maxT2, func(mu, nu scalar.Int) bool {
		return ring.IsUnitVarTime(matrix{first.mu, first.nu, mu, nu}.determinant(ring))
	})
	if !ok {
		return nil, errSearch
	}

	// Each image was given a sign of its own. R − S tells whether they agree.
	basis, _ := completeBasis(a, first.point, second.point)
	d := dual.Image(basis[2])
	x := [3]field.Element[F]{first.image.X, second.image.X, d.X.Times(d.Z.Inverse())}
	if pairing.TwiceYProduct(x).Equal(first.image.Y.Times(second.image.Y).Twice()) == 0 {
		second.mu, second.nu = ring.Neg(second.mu), ring.Neg(second.nu)
	}

	m, swap := matrix{first.mu, first.nu, second.mu, second.nu}.adjugate(ring), 0
	if !ring.IsUnitVarTime(m.a0) {
		m.a0, m.b0, swap = m.b0, m.a0, swapFlag
	}
	m = m.over(ring, m.a0)
	b := appendScalars(ring, make([]byte, 0, s.Sizes().PublicKey), m.b0, m.a1, m.b1)
	return append(a.Append(b), byte(swap+first.t), byte(second.t), byte(first.flip+2*second.flip)), nil
}

func (s *compressed[F]) parseKey(b []byte) (e isogeny.Curve[F], basis isogeny.Basis[F], m matrix, err error) {
	ring := s.three.Ring
	m.a0 = scalar.Int{1}
	b, ok := readScalars(ring, b, &m.b0, &m.a1, &m.b1)
	if !ok {
		return e, basis, m, errCoefficient
	}
	a, e, err := readCurve[F](b)
	if err != nil {
		return e, basis, m, err
	}
	hints := b[field.Size[F]():]
	swap, t1, t2, flips := hints[0] >= swapFlag, int(hints[0]%swapFlag), int(hints[1]), hints[2]
	if t1 < 1 || t2 <= t1 || flips > 3 || swap && ring.IsUnitVarTime(m.b0) {
		return e, basis, m, errHints
	}
	if swap {
		m.a0, m.b0 = m.b0, m.a0
	}

	r, second := s.candidates(a, t1)[flips&1], s.candidates(a, t2)[flips>>1]
	if !ring.IsUnitVarTime(m.determinant(ring)) || r.Equal(second) == 1 {
		return e, basis, m, errDependent
	}
	// If y(R)² is a square other than 0, δ exists only if S is on the curve too.
	yy := isogeny.YSquared(a, r)
	if basis, ok = completeBasis(a, r, second); !ok || yy.IsSquare()&^yy.IsZero() == 0 {
		return e, basis, m, errOffCurve
	}
	return e, basis, m, nil
}
