package field

import (
	"math/big"
	"slices"
)

// Size returns the length of an encoded element.
func Size[F Fp]() int { return 2 * modulusOf[F]().size }

// Append appends the real and the imaginary part, reduced and little-endian.
func (x Element[F]) Append(b []byte) []byte {
	x = x.integers()
	return appendLimbs(appendLimbs(b, x.re), x.im)
}

// integers takes x out of Montgomery form.
func (x Element[F]) integers() Element[F] {
	var one F
	one[0] = 1
	return x.scaled(one).Canonical()
}

func appendLimbs[F Fp](b []byte, x F) []byte {
	for i := range modulusOf[F]().size {
		b = append(b, byte(x[i/8]>>(i%8*8)))
	}
	return b
}

func readLimbs[F Fp](b []byte) (x F) {
	for i, v := range b {
		x[i/8] |= uint64(v) << (i % 8 * 8)
	}
	return x
}

// Decode reads an element from the first [Size] bytes of b, and reports whether
// both parts were below p.
func Decode[F Fp](b []byte) (Element[F], Choice) {
	m := modulusOf[F]()
	x := Element[F]{readLimbs[F](b[:m.size]), readLimbs[F](b[m.size : 2*m.size])}
	p := fromLimbs[F](&m.p)
	var unused F
	ok := subLimbs(&unused, &x.re, &p) & subLimbs(&unused, &x.im, &p)
	return x.scaled(fromLimbs[F](&m.rr)), ok
}

// IsOdd returns the lowest bit of the real part, or of the imaginary part if
// the real one is 0.
func (x Element[F]) IsOdd() Choice {
	x = x.integers()
	return Choice(choose(fpIsZero(x.re), x.im, x.re)[0] & 1)
}

// InverseVarTime is [Element.Inverse] for building tables of public values. It
// is several times as fast, but it allocates.
func (x Element[F]) InverseVarTime() Element[F] {
	m := modulusOf[F]()
	toBig := func(x F) *big.Int {
		b := appendLimbs(nil, x)
		slices.Reverse(b)
		return new(big.Int).SetBytes(b)
	}
	inverse := new(big.Int) // stays 0 if there is none
	inverse.ModInverse(toBig(Element[F]{re: x.norm()}.integers().re), toBig(fromLimbs[F](&m.p)))
	b := inverse.Bytes()
	slices.Reverse(b)
	return x.Conj().scaled(fpTimes(readLimbs[F](b), fromLimbs[F](&m.rr)))
}
