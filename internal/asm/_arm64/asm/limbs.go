package asm

import (
	"iter"
	"slices"
)

// Limbs are an integer in registers, lowest word first.
type Limbs []X

// LoadLimbs returns the n words at m.
func LoadLimbs(m Mem, n int) Limbs {
	var x Limbs
	for _, limb := range (Operand{At: m, Len: n}).All() {
		x = append(x, limb)
	}
	return x
}

// Store writes x at m.
func (x Limbs) Store(m Mem) {
	for ; len(x) >= 2; x, m = x[2:], m.Plus(16) {
		scalar("STP", pair{x[0], x[1]}, m)
	}
	if len(x) == 1 {
		scalar(MOVD, x[0], m)
	}
}

// An Operand is an integer of Len words. The first are Held in registers, and
// each use loads the others from the integer's place in memory.
type Operand struct {
	Held Limbs
	At   Mem
	Len  int
}

// Operand returns x as an operand that is held whole.
func (x Limbs) Operand() Operand { return Operand{Held: x, Len: len(x)} }

// Hold loads the first words of x, up to the given number.
func (x Operand) Hold(words int) Operand {
	x.Held = LoadLimbs(x.At, min(words, x.Len))
	return x
}

// All yields the words of x, and loads each as late as it can.
func (x Operand) All() iter.Seq2[int, X] {
	return func(yield func(int, X) bool) {
		limbs := slices.Clone(x.Held)
		for i := range x.Len {
			if at := x.At.Plus(8 * i); i == len(limbs) && i+1 == x.Len {
				limbs = append(limbs, MOVD.Of(at))
			} else if i == len(limbs) {
				limbs = append(limbs, newX(), newX())
				scalar("LDP", at, pair{limbs[i], limbs[i+1]})
			}
			if !yield(i, limbs[i]) {
				return
			}
		}
	}
}

// Plus returns x + y in as many words as x has, and leaves the carry in the flags.
func (x Limbs) Plus(y Operand) Limbs { return x.ripple(ADDS, ADCS, y) }

// Minus is like [Limbs.Plus]. The carry flag is clear after a borrow.
func (x Limbs) Minus(y Operand) Limbs { return x.ripple(SUBS, SBCS, y) }

func (x Limbs) ripple(first, rest Scalar, y Operand) (z Limbs) {
	for i, limb := range y.All() {
		z, first = append(z, first.Of(x[i], limb)), rest
	}
	for _, limb := range x[y.Len:] {
		z = append(z, rest.Of(limb, Zero))
	}
	return z
}

// MulAdd returns x + k·y, which must fit in one word more than y has. x is empty,
// or as long as y, or as long as the result.
func (x Limbs) MulAdd(k X, y Operand) Limbs {
	if len(x) == 0 {
		return firstRow(k, y)
	}
	z := append(slices.Clone(x), Zero)[:y.Len+1]
	addHalves := func(half Scalar, into Limbs) {
		add := ADDS
		for i, limb := range y.All() {
			into[i], add = add.Of(into[i], half.Of(k, limb)), ADCS
		}
	}
	addHalves(MUL, z)
	z[y.Len] = ADC.Of(z[y.Len], Zero)
	addHalves(UMULH, z[1:])
	return z
}

func firstRow(k X, y Operand) (z Limbs) {
	add := ADDS
	for i, limb := range y.All() {
		if low := MUL.Of(k, limb); i == 0 {
			z = Limbs{low}
		} else {
			z[i], add = add.Of(z[i], low), ADCS
		}
		z = append(z, UMULH.Of(k, limb))
	}
	if y.Len > 1 {
		z[y.Len] = ADC.Of(z[y.Len], Zero)
	}
	return z
}

// Product returns x·y.
func Product(x, y Operand) (z Limbs) {
	for i, k := range x.All() {
		z = append(z[:i], z[i:].MulAdd(k, y)...)
	}
	return z
}

// Squared returns x². It doubles the products of different words, and adds the squares.
func (x Limbs) Squared() Limbs {
	var cross Limbs // from the second word of the result
	for i, k := range x[:len(x)-1] {
		cross = append(cross[:2*i], cross[2*i:].MulAdd(k, x[i+1:].Operand())...)
	}
	z := slices.Concat(Limbs{Zero}, append(cross, Zero).Plus(cross.Operand()))
	for i, k := range x {
		if i == 0 {
			z[0], z[1] = MUL.Of(k, k), ADDS.Of(z[1], UMULH.Of(k, k))
			continue
		}
		z[2*i] = ADCS.Of(z[2*i], MUL.Of(k, k))
		z[2*i+1] = ADCS.Of(z[2*i+1], UMULH.Of(k, k))
	}
	return z
}
