package sidh

import (
	"math/rand/v2"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex/sike/internal/field"
	"github.com/hybridtls/hybridtls/kex/sike/internal/isogeny"
	"github.com/hybridtls/hybridtls/kex/sike/internal/pairing"
	"github.com/hybridtls/hybridtls/kex/sike/internal/scalar"
)

func seeded(n int) []byte {
	b := make([]byte, n)
	rand.NewChaCha8([32]byte{byte(n)}).Read(b)
	return b
}

func TestArithmeticDoesNotAllocate(t *testing.T) {
	s := NewCompressed[field.P610](&P610).(*compressed[field.P610])
	k := scalar.FromBytes(seeded(32))
	_, q2 := lift(s.two.Basis)
	allocations := testing.AllocsPerRun(1, func() {
		e, basis := s.start, s.two.Basis
		e.Walk(s.three.chain, s.three.Combine(k), basis[:], nil)
		kernel, _ := kernel(&e, basis, s.two.Ring, matrix{a0: scalar.Int{1}, b1: scalar.Int{1}}, k)
		e.Walk(s.two.chain, kernel, nil, nil)
		e.J().Sqrt()
		s.pairings2().CoordinatesVarTime(q2)
	})
	if allocations != 0 {
		t.Errorf("%v allocations, want none", allocations)
	}
}

func TestLogarithmsDoNotShowTheSign(t *testing.T) {
	s := NewCompressed[field.P434](&P434).(*compressed[field.P434])
	point := s.three.Combine(scalar.FromBytes(seeded(16)))
	w := pairing.Point[field.P434]{X: point.X.Times(point.Z.Inverse())}
	w.Y, _ = pairing.YSquared(w.X).Sqrt()
	minusW := pairing.Point[field.P434]{X: w.X, Y: w.Y.Neg()}
	mu, nu, ok := s.pairings3().OrientVarTime(&w)
	if otherMu, otherNu, _ := s.pairings3().OrientVarTime(&minusW); !ok || mu != otherMu || nu != otherNu || w.Y.Equal(minusW.Y) == 0 {
		t.Error("a point and its negative give different logarithms")
	}
	if wantMu, wantNu, _ := s.pairings3().CoordinatesVarTime(w); mu != wantMu || nu != wantNu {
		t.Error("the coordinates are not those of the oriented point")
	}
}

func TestWalkChecksItsKernel(t *testing.T) {
	t.Run("even e2", func(t *testing.T) { testWalkChecksItsKernel[field.P434](t, &P434) })
	t.Run("odd e2", func(t *testing.T) { testWalkChecksItsKernel[field.P610](t, &P610) })
}

func testWalkChecksItsKernel[F field.Fp](t *testing.T, p *Params) {
	s := newSides[F](p, &p.plain)
	p2, p3 := s.two.Basis[0], s.three.Basis[0]
	doubled, tripled := p2, p3
	s.start.Double(&doubled, 1)
	s.start.Triple(&tripled, 1)
	for name, c := range map[string]struct {
		side   side[F]
		kernel isogeny.Point[F]
		want   field.Choice
	}{
		"P2":            {s.two, p2, 1},
		"above (0, 0)":  {s.two, s.two.Basis[1], 0},
		"[2]P2":         {s.two, doubled, 0},
		"odd order":     {s.two, p3, 0},
		"P3":            {s.three, p3, 1},
		"[3]P3":         {s.three, tripled, 0},
		"even order":    {s.three, p2, 0},
		"(0 : 0) for 2": {s.two, isogeny.Point[F]{}, 0},
		"(0 : 0) for 3": {s.three, isogeny.Point[F]{}, 0},
	} {
		if _, ok := c.side.agree(s.start, c.kernel); ok != c.want {
			t.Errorf("%s: ok = %d, want %d", name, ok, c.want)
		}
	}
}

// A malformed c0 must be refused before the private scalar meets it, which is
// before there is a j-invariant to ask for coins with.
func wantEarlyRejection(t *testing.T, s Exchange, alterations func(c0 []byte) map[string]func([]byte)) {
	key := Must(s.NewKey(seeded(s.Sizes().Scalar)))
	coins := seeded(s.Sizes().Coins)
	c0, _, err := s.Send(key.Public, coins)
	if err != nil || s.Receive(key, c0, func([]byte) []byte { return coins }) != 1 {
		t.Fatalf("the honest message fails: %v", err)
	}
	for name, alter := range alterations(c0) {
		bad, used := append([]byte(nil), c0...), false
		alter(bad)
		if ok := s.Receive(key, bad, func([]byte) []byte { used = true; return coins }); ok == 1 || used {
			t.Errorf("%s: accepted = %d, key used = %v", name, ok, used)
		}
	}
}

func TestPlainMessageChecks(t *testing.T) {
	type F = field.P610
	s, n := NewPlain[F](&P610).(*plain[F]), field.Size[F]()
	triple := func(b isogeny.Basis[F]) func([]byte) {
		return func(c0 []byte) {
			for i, x := range b.Affine() {
				copy(c0[i*n:], x.Append(nil))
			}
		}
	}
	p := s.three.Basis[0]
	twice, short := p, s.three.Basis
	s.start.Double(&twice, 1)
	for i := range short {
		s.start.Triple(&short[i], 1)
	}
	wantEarlyRejection(t, s, func([]byte) map[string]func([]byte) {
		return map[string]func([]byte){
			"zeros":         func(b []byte) { clear(b) },
			"one zero":      func(b []byte) { clear(b[2*n:]) },
			"unreduced":     func(b []byte) { b[n-1] |= 0x80 },
			"another curve": func(b []byte) { b[0] ^= 1 },
			"even order":    triple(s.two.Basis),
			"small order":   triple(short),
			"dependent":     triple(isogeny.Basis[F]{p, twice, p}),
		}
	})
}

func TestCompressedMessageChecks(t *testing.T) {
	type F = field.P503
	s := NewCompressed[F](&P503).(*compressed[F])
	n := s.two.Size()
	q := 4*n + field.Size[F]()
	curve := func(b field.Element[F]) func([]byte) {
		return func(c0 []byte) {
			_, index, _ := s.findBasis(b, b.IsSquare())
			copy(c0[4*n:], append(b.Append(nil), byte(b.IsSquare()), byte(index)))
		}
	}
	noTorsion := field.New[F](1, 1)
	for noTorsion.Squared().Minus(field.New[F](4, 0)).IsSquare() == 1 {
		noTorsion = noTorsion.Plus(field.New[F](1, 0))
	}
	wantEarlyRejection(t, s, func(c0 []byte) map[string]func([]byte) {
		b, _ := field.Decode[F](c0[4*n:])
		offCurve := 0
		for ; ; offCurve++ {
			if _, ok := entangledBasis(b, s.rhoAt(b.IsSquare(), offCurve)); !ok {
				break
			}
		}
		return map[string]func([]byte){
			"large coefficient":   func(b []byte) { b[4*n-1] |= 0x80 },
			"even determinant":    func(b []byte) { copy(b[2*n:4*n], b) },
			"unreduced B":         func(b []byte) { b[q-1] |= 0x80 },
			"B = 0":               curve(field.Element[F]{}),
			"B = 2":               curve(field.New[F](2, 0)),
			"B = -2":              curve(field.New[F](2, 0).Neg()),
			"B² - 4 is no square": curve(noTorsion),
			"wrong q":             func(b []byte) { b[q] ^= 1 },
			"large q":             func(b []byte) { b[q] |= 2 },
			"off the curve":       func(b []byte) { b[q+1] = byte(offCurve) },
		}
	})
}
