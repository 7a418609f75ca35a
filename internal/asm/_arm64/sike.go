package main

import (
	"fmt"
	"math/big"
	"strings"

	. "github.com/hybridtls/hybridtls/internal/asm/_arm64/asm"
)

// A sikePrime is p = 2^e2·3^e3 − 1. Its kernels give the same words as their twins.
type sikePrime struct{ e2, e3 int }

func sike() {
	stubs := Header + "\npackage field\n"
	defer func() { WriteFile("../../../kex/sike/internal/field/stubs_arm64.go", stubs) }()
	for _, p := range []sikePrime{{216, 137}, {250, 159}, {305, 192}, {372, 239}} {
		for _, k := range []struct {
			name, params string
			body         func(sikeKernel)
		}{
			{"mul", "z x y", sikeKernel.mul},
			{"square", "z x", sikeKernel.square},
			{"fpMul", "z x y", sikeKernel.fpMul},
			{"sub", "z x y", sikeKernel.sub},
		} {
			bits := p.linear(1, 0).BitLen()
			stubs += fmt.Sprintf("\n//go:noescape\nfunc %s%d(%s *uint64)\n", k.name, bits, strings.ReplaceAll(k.params, " ", ", "))
			Kernel(fmt.Sprint(k.name, bits), k.params, func() { k.body(sikeKernel{p, (bits + 63) / 64}) })
		}
	}
}

// linear returns a·p + b.
func (p sikePrime) linear(a, b int64) *big.Int {
	x := new(big.Int).Exp(big.NewInt(3), big.NewInt(int64(p.e3)), nil)
	x.Mul(x.Lsh(x, uint(p.e2)), big.NewInt(a))
	return x.Add(x, big.NewInt(b-a))
}

// A sikeKernel writes the kernels for one prime, whose elements have n words.
type sikeKernel struct {
	sikePrime
	n int
}

// constant returns a·p + b, without its lowest words.
func (k sikeKernel) constant(a, b int64, without int) Operand {
	x, words := k.linear(a, b), make([]uint64, k.n)
	for i := range 64 * k.n {
		words[i/64] |= uint64(x.Bit(i)) << (i % 64)
	}
	return Operand{At: Table(words[without:]).At(0), Len: k.n - without}
}

func (k sikeKernel) local() Mem       { return Local(8 * k.n) }
func (k sikeKernel) at(x Mem) Operand { return Operand{At: x, Len: k.n} }
func (k sikeKernel) load(x Mem) Limbs { return LoadLimbs(x, k.n) }

// parts returns the real and the imaginary part of a parameter.
func (k sikeKernel) parts(name string) (re, im Mem) {
	re = Pointer(name)
	return re, re.Plus(8 * k.n)
}

// room is how many words of factors fit in registers beside a sum of n + 1 words.
// The others hold pointers, and words on their way from memory or to the sum.
func (k sikeKernel) room() int {
	if k.n <= 8 { // all of both factors, so none is on its way
		return 21 - k.n
	}
	return 17 - k.n
}

// montgomery returns (x·y + t)/R mod p, where t has 2n words, or none.
func (k sikeKernel) montgomery(x, y Mem, t Operand) (sum Limbs) {
	zeros := k.e2 / 64
	factor := k.at(y).Hold(k.room())
	modulus := k.constant(1, 1, zeros).Hold(k.room() - len(factor.Held))
	if t.Len > 0 {
		sum = k.load(t.At)
	}
	for _, limb := range k.at(x).All() {
		sum = sum.MulAdd(limb, factor)
		// As p = −1 mod 2⁶⁴, adding q·p clears the lowest word q. That leaves
		// q·(p + 1) to add, whose low words are zero.
		sum = append(sum[1:zeros], sum[zeros:].MulAdd(sum[0], modulus)...)
	}
	if t.Len > 0 {
		sum = sum.Plus(k.at(t.At.Plus(8 * k.n)))
	}
	return sum
}

// wide returns x·y, which it leaves on the stack.
func (k sikeKernel) wide(x, y Mem) Operand {
	t, factor := Local(16*k.n), k.at(y).Hold(k.room())
	var sum Limbs
	for i, limb := range k.at(x).All() {
		sum = sum.MulAdd(limb, factor)
		sum[:1].Store(t.Plus(8 * i))
		sum = sum[1:]
	}
	sum.Store(t.Plus(8 * k.n))
	return Operand{At: t, Len: 2 * k.n}
}

// keep puts x on the stack.
func (k sikeKernel) keep(x Limbs) Mem {
	m := k.local()
	x.Store(m)
	return m
}

func (k sikeKernel) fpMul() {
	z := k.montgomery(Pointer("x"), Pointer("y"), Operand{})
	z.Store(Pointer("z"))
}

// mul has the formula of mulGeneric. Whatever it needs of x and y for the real part
// is on the stack before it stores the imaginary part, so z may be either.
func (k sikeKernel) mul() {
	a, b := k.parts("x")
	c, d := k.parts("y")
	aPlusB, cPlusD := k.keep(k.load(a).Plus(k.at(b))), k.keep(k.load(c).Plus(k.at(d)))
	p12 := k.constant(12, 0, 0)
	minusB := k.keep(k.load(p12.At).Minus(k.at(b)))
	dMinusC := k.keep(k.load(d).Plus(p12).Minus(k.at(c)))
	shared := k.wide(c, aPlusB)
	im := k.montgomery(Pointer("x"), dMinusC, shared)
	im.Store(Pointer("z").Plus(8 * k.n))
	re := k.montgomery(minusB, cPlusD, shared)
	re.Store(Pointer("z"))
}

// square has the formula of squareGeneric.
func (k sikeKernel) square() {
	re, b := k.parts("x")
	a := k.load(re)
	sum, twice := k.keep(a.Plus(k.at(b))), k.keep(k.load(re).Plus(k.at(re)))
	difference := k.keep(k.load(re).Plus(k.constant(12, 0, 0)).Minus(k.at(b)))
	for i, factors := range [][2]Mem{{b, twice}, {sum, difference}} {
		part := k.montgomery(factors[0], factors[1], Operand{})
		part.Store(Pointer("z").Plus(8 * k.n * (1 - i)))
	}
}

// sub has the formula of lazySubGeneric.
func (k sikeKernel) sub() {
	p4 := k.constant(4, 0, 0).Hold(k.room())
	z, x, y := Param("z"), Param("x"), Param("y")
	for _, offset := range []int{0, 8 * k.n} {
		k.load(x.At(offset)).Plus(p4).Minus(k.at(y.At(offset))).Store(z.At(offset))
	}
}
