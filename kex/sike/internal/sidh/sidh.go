// Package sidh is the key agreement inside SIKE, plain and compressed, in the
// encodings of the third round. It is broken: a public key gives its private key
// away (Castryck and Decru, ePrint 2022/975).
package sidh

import (
	"encoding/hex"

	"github.com/hybridtls/hybridtls/kex/sike/internal/field"
	"github.com/hybridtls/hybridtls/kex/sike/internal/isogeny"
	"github.com/hybridtls/hybridtls/kex/sike/internal/pairing"
	"github.com/hybridtls/hybridtls/kex/sike/internal/scalar"
)

// An Exchange is the public-key encryption that the KEM is built on. The caller
// checks all lengths.
type Exchange interface {
	Sizes() Sizes

	// NewKey makes a key from random bytes. The scalar of a key gives the same key.
	NewKey(random []byte) (Key, error)

	// Send returns the message c0 for the owner of publicKey and the shared
	// j-invariant, or an error if the key is malformed.
	Send(publicKey, coins []byte) (c0, j []byte, err error)

	// Receive passes the shared j-invariant to coins, and reports whether what
	// that returns leads to c0. It returns early only if anyone could see that
	// c0 is malformed.
	Receive(key Key, c0 []byte, coins func(j []byte) []byte) field.Choice
}

// Sizes are lengths in bytes.
type Sizes struct{ Scalar, PublicKey, Kernel, Coins, C0 int }

// A Key is the encoded parts of a private key. Only compressed keys have a
// Kernel, the x-coordinate of its generator.
type Key struct{ Scalar, Public, Kernel []byte }

// Params are the public parameters of one prime. Elements of Fp² are the
// hexadecimal form of their encoding.
type Params struct {
	e2, e3            int
	c3                int       // the bits of a compressed sender's coins
	u                 [2]uint64 // the non-square of Elligator 2
	plain, compressed encodedBases
	yP2, yQ2          string // of the compressed basis
	xT3               string // the multiple of order 3 of its Q3
	strategy3         []int
}

// encodedBases holds x(P), x(Q) and x(P − Q) for each torsion group.
type encodedBases struct{ two, three [3]string }

func constant[F field.Fp](text string) field.Element[F] {
	b, err := hex.DecodeString(text)
	if err != nil {
		panic("sike: corrupt parameters")
	}
	x, _ := field.Decode[F](b)
	return x
}

// A side is one party's torsion group on the starting curve.
type side[F field.Fp] struct {
	*scalar.Ring
	*isogeny.FixedBasis[F]
	chain isogeny.Chain
}

// sides is what plain and compressed sets have in common.
type sides[F field.Fp] struct {
	start      isogeny.Curve[F]
	two, three side[F]
}

func newSides[F field.Fp](p *Params, bases *encodedBases) sides[F] {
	start := isogeny.NewCurve(field.New[F](pairing.StartA, 0))
	newSide := func(ring *scalar.Ring, encoded [3]string, chain isogeny.Chain) side[F] {
		var b isogeny.Basis[F]
		for i, x := range encoded {
			b[i] = isogeny.At(constant[F](x))
		}
		return side[F]{ring, start.Fix(b, ring.Bits), chain}
	}
	return sides[F]{
		start,
		newSide(scalar.NewRing(2, p.e2), bases.two, isogeny.Chain2(p.e2)),
		newSide(scalar.NewRing(3, p.e3), bases.three, isogeny.Chain3(p.strategy3)),
	}
}

// bits3 is the length of a plain 3-side scalar: every such scalar is below 3^e3.
func (s *sides[F]) bits3() int { return s.three.Bits - 1 }

// size3 is the length in bytes of a 3-side scalar.
func (s *sides[F]) size3() int { return (s.bits3() + 7) / 8 }

// agree returns the encoded j-invariant of e divided by kernel, and whether the
// kernel was a proper one.
func (s *side[F]) agree(e isogeny.Curve[F], kernel isogeny.Point[F]) ([]byte, field.Choice) {
	ok := e.Walk(s.chain, kernel, nil, nil)
	return e.J().Append(make([]byte, 0, field.Size[F]())), ok
}
