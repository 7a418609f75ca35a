package sidh

import (
	"math"

	"github.com/hybridtls/hybridtls/kex/sike/internal/field"
	"github.com/hybridtls/hybridtls/kex/sike/internal/isogeny"
)

// A compressed message c0 is
//
//	a0 ‖ b0 ‖ a1 ‖ b1 ‖ B ‖ q ‖ index
//
// where q tells whether B is a square. The index selects a ρ, which gives an
// entangled basis S1, S2 of the 2^e2-torsion up to the cofactor (Zanon and
// others, ePrint 2017/1143). The matrix holds the images of P2 and Q2 in it.

// listedRhos is the number of indices that count usable values of ρ. Later ones
// count all integers.
const listedRhos = 17

// rhoDenominator returns 1 + 2iρ².
func rhoDenominator[F field.Fp](rho uint64) field.Element[F] { return field.New[F](1, 2*rho*rho) }

// rhoClass returns the q for which ρ is usable: −B/(1 + 2iρ²) must be a non-square.
func rhoClass[F field.Fp](rho uint64) field.Choice { return 1 ^ rhoDenominator[F](rho).IsSquare() }

func listRhos[F field.Fp]() (lists [2][listedRhos]uint64) {
	var found [2]int
	for rho := uint64(1); min(found[0], found[1]) < listedRhos; rho++ {
		if q := rhoClass[F](rho); found[q] < listedRhos {
			lists[q][found[q]] = rho
			found[q]++
		}
	}
	return lists
}

func (s *compressed[F]) rhoAt(q field.Choice, index int) uint64 {
	listed := min(index, listedRhos-1)
	return s.rho[q][listed] + uint64(index-listed)
}

// entangledBasis returns S1, S2 and S1 − S2, and whether they are on the curve.
func entangledBasis[F field.Fp](b field.Element[F], rho uint64) (isogeny.Basis[F], bool) {
	s := elligator(b, rhoDenominator[F](rho))
	yy := isogeny.YSquared(b, s[0])
	// x(S1 − S2) = y(S1)²·(1 + (1 + i)ρ)² / (x(S1) − x(S2))²
	difference := isogeny.Point[F]{
		X: yy.Times(field.New[F](1+rho, rho).Squared()),
		Z: s[0].X.Minus(s[1].X).Times(s[0].Z).Squared(),
	}
	return isogeny.Basis[F]{s[0], s[1], difference}, yy.IsSquare() == 1
}

// findBasis returns the first entangled basis. It depends on b alone, which is public.
func (s *compressed[F]) findBasis(b field.Element[F], q field.Choice) (basis isogeny.Basis[F], index int, ok bool) {
	for index := range math.MaxUint8 + 1 {
		rho := s.rhoAt(q, index)
		if index >= listedRhos && rhoClass[F](rho) != q {
			continue
		}
		if basis, ok = entangledBasis(b, rho); ok {
			return basis, index, true
		}
	}
	return basis, 0, false
}

// compressMessage encodes c0 for the isogeny whose codomain has the coefficient
// b, given its dual.
func (s *compressed[F]) compressMessage(b field.Element[F], dual *isogeny.Dual[F]) ([]byte, error) {
	q := b.IsSquare()
	basis, index, ok := s.findBasis(b, q)
	if !ok {
		return nil, errSearch
	}
	for i, p := range basis {
		basis[i] = dual.Image(p)
	}

	// The logarithms are the inverse of the matrix that is sent.
	v1, v2 := lift(basis)
	mu1, nu1, ok1 := s.pairings2().CoordinatesVarTime(v1)
	mu2, nu2, ok2 := s.pairings2().CoordinatesVarTime(v2)
	if !ok1 || !ok2 {
		return nil, errSearch
	}
	ring, m := s.two.Ring, matrix{mu1, nu1, mu2, nu2}
	m = m.adjugate(ring).over(ring, m.determinant(ring))

	c0 := appendScalars(ring, make([]byte, 0, s.Sizes().C0), m.a0, m.b0, m.a1, m.b1)
	return append(b.Append(c0), byte(q), byte(index)), nil
}

func (s *compressed[F]) parseMessage(c0 []byte) (e isogeny.Curve[F], basis isogeny.Basis[F], m matrix, ok bool) {
	ring := s.two.Ring
	c0, ok = readScalars(ring, c0, &m.a0, &m.b0, &m.a1, &m.b1)
	if !ok || !ring.IsUnitVarTime(m.determinant(ring)) {
		return e, basis, m, false
	}
	b, e, err := readCurve[F](c0)
	q, index := field.Choice(c0[field.Size[F]()]), int(c0[field.Size[F]()+1])
	if err != nil || e.HasFullTwoTorsion() == 0 || q != b.IsSquare() {
		return e, basis, m, false
	}
	basis, ok = entangledBasis(b, s.rhoAt(q, index))
	return e, basis, m, ok
}
