package sidh

import (
	"crypto/subtle"
	"errors"

	"github.com/hybridtls/hybridtls/kex/sike/internal/field"
	"github.com/hybridtls/hybridtls/kex/sike/internal/isogeny"
	"github.com/hybridtls/hybridtls/kex/sike/internal/scalar"
)

var (
	errUnreduced = errors.New("a field element is not below p")
	errSingular  = errors.New("it describes no usable curve")
	errKernel    = errors.New("its points do not have the right order")
)

// In the plain sets the key's owner takes the 3-side. Each party sends the images
// of the other's basis.
type plain[F field.Fp] struct{ sides[F] }

// NewPlain builds the tables of a plain set.
func NewPlain[F field.Fp](p *Params) Exchange { return &plain[F]{newSides[F](p, &p.plain)} }

func (s *plain[F]) Sizes() Sizes {
	return Sizes{Scalar: s.size3(), PublicKey: 3 * field.Size[F](), Coins: s.two.Size(), C0: 3 * field.Size[F]()}
}

// images returns the other side's basis under the isogeny with kernel P + [k]Q.
func (s *plain[F]) images(own, other *side[F], k scalar.Int) []byte {
	e, basis := s.start, other.Basis
	e.Walk(own.chain, own.Combine(k), basis[:], nil)
	b := make([]byte, 0, 3*field.Size[F]())
	for _, x := range basis.Affine() {
		b = x.Append(b)
	}
	return b
}

func parseImages[F field.Fp](b []byte) (e isogeny.Curve[F], basis isogeny.Basis[F], err error) {
	var x [3]field.Element[F]
	for i := range x {
		var ok field.Choice
		if x[i], ok = field.Decode[F](b[i*field.Size[F]():]); ok == 0 {
			return e, basis, errUnreduced
		}
		basis[i] = isogeny.At(x[i])
	}
	// A zero among the three makes A infinite.
	if e = isogeny.CurveThrough(x); e.IsElliptic() == 0 {
		return e, basis, errSingular
	}
	return e, basis, nil
}

func (s *plain[F]) NewKey(random []byte) (Key, error) {
	k := scalar.FromBytes(random).Low(s.bits3())
	return Key{Scalar: k.Append(nil, s.size3()), Public: s.images(&s.three, &s.two, k)}, nil
}

func (s *plain[F]) senderScalar(coins []byte) scalar.Int {
	return scalar.FromBytes(coins).Low(s.two.Bits)
}

func (s *plain[F]) Send(publicKey, coins []byte) (c0, j []byte, err error) {
	e, basis, err := parseImages[F](publicKey)
	if err != nil {
		return nil, nil, err
	}
	r := s.senderScalar(coins)
	j, ok := s.two.agree(e, e.Combine(basis, r, s.two.Bits))
	if ok == 0 {
		return nil, nil, errKernel
	}
	return s.images(&s.two, &s.three, r), j, nil
}

func (s *plain[F]) Receive(key Key, c0 []byte, coins func(j []byte) []byte) field.Choice {
	e, basis, err := parseImages[F](c0)
	if err != nil || !s.isBasis(&e, basis[0], basis[1]) {
		return 0
	}
	j, ok := s.three.agree(e, e.Combine(basis, scalar.FromBytes(key.Scalar), s.bits3()))
	again := s.images(&s.two, &s.three, s.senderScalar(coins(j)))
	return ok & field.Choice(subtle.ConstantTimeCompare(again, c0))
}

// isBasis reports whether p and q generate the 3^e3-torsion. Recomputing c0 would
// reject other points as well, but only after the private scalar had met them.
// They can lead it into runs of zeros that show in the processor's frequency,
// which is the Hertzbleed attack.
func (s *plain[F]) isBasis(e *isogeny.Curve[F], p, q isogeny.Point[F]) bool {
	if s.two.Exponent%2 == 1 && e.HasSquareNeighbours() == 0 {
		return false
	}
	e.Triple(&p, s.three.Exponent-1)
	e.Triple(&q, s.three.Exponent-1)
	return e.HasOrder3(p)&e.HasOrder3(q)&^p.Equal(q) == 1
}
