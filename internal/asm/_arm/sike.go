package main

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	. "github.com/hybridtls/hybridtls/internal/asm/_arm/asm"
)

// A sikeField writes the kernels for one prime p = 2^e2·3^e3 − 1, whose elements have
// n words. They give the same words as their twins.
type sikeField struct {
	p     *big.Int
	n     int
	zeros int // words at the low end of p + 1
}

func sike() {
	stubs := []byte(Header + "\npackage field\n")
	for _, e := range [][2]int64{{216, 137}, {250, 159}, {305, 192}, {372, 239}} {
		p := new(big.Int).Exp(big.NewInt(3), big.NewInt(e[1]), nil)
		p.Sub(p.Lsh(p, uint(e[0])), big.NewInt(1))
		f := sikeField{p, (p.BitLen() + 63) / 64 * 2, int(e[0] / 32)}

		Kernel(f.name("product%d<>"), "z x y", func() { Pointer("z", 2*f.n).SetProduct(Pointer("x", f.n), Pointer("y", f.n)) })
		Kernel(f.name("montgomery%d<>"), "z x y t", f.montgomery)
		declare := func(name, params string, body func()) {
			stubs = fmt.Appendf(stubs, "\n//go:noescape\nfunc %s(%s *uint64)\n", f.name(name), strings.ReplaceAll(params, " ", ", "))
			Kernel(f.name(name), params, body)
		}
		declare("mul%d", "z x y", f.mul)
		declare("square%d", "z x", f.square)
		declare("fpMul%d", "z x y", func() { f.times(Pointer("z", f.n), Pointer("x", f.n), Pointer("y", f.n)) })
		declare("add%d", "z x y", f.add)
		declare("sub%d", "z x y", f.sub)
	}
	write("kex/sike/internal/field/stubs_arm.go", stubs)
}

func (f sikeField) name(format string) string { return fmt.Sprintf(format, f.p.BitLen()) }

// constant returns a·p + b.
func (f sikeField) constant(a, b int64) Int {
	x := new(big.Int).Mul(f.p, big.NewInt(a))
	bytes := x.Add(x, big.NewInt(b)).FillBytes(make([]byte, 4*f.n))
	slices.Reverse(bytes)
	return Table(bytes)
}

// parts returns the real and the imaginary part of a parameter.
func (f sikeField) parts(name string) (re, im Int) {
	re = Pointer(name, f.n)
	return re, re.Part(f.n, f.n)
}

// montgomery sets z to (x·y + t)/R mod p, where t has 2n words.
func (f sikeField) montgomery() {
	y, t, sum := Pointer("y", f.n), Pointer("t", 2*f.n), Local(2*f.n)
	modulus := f.constant(1, 1).Part(f.zeros, f.n-f.zeros)
	for i, k := range Pointer("x", f.n).Split(StripWidth) {
		from := i * StripWidth
		row, earlier := sum.Part(from, f.n), Zeros(f.n)
		if i > 0 {
			earlier = row.Words()
		}
		row.Set(MulAdd(k.Words(), y.Words(), t.Part(from, k.Len).Words(), earlier))

		// As p = −1 modulo the strip's size, adding q·p clears the lowest words q. That
		// leaves q·(p + 1) to add, whose low words are zero. Nothing carries out, as y and p are short of R.
		upper, top := row.Part(f.zeros, modulus.Len), row.Part(f.n, k.Len)
		added := MulAdd(row.Part(0, k.Len).Words(), modulus.Words(), Zeros(k.Len), upper.Words())
		upper.Set(slices.Concat(added[:modulus.Len], added[modulus.Len:].Plus(top.Words())))
	}
	Pointer("z", f.n).Set(sum.Part(f.n, f.n).Words().Plus(t.Part(f.n, f.n).Words()))
}

func (f sikeField) times(z, x, y Int) {
	Call(f.name("montgomery%d<>"), z, x, y, Table(make([]uint32, 2*f.n)))
}

// keep puts x on the stack.
func keep(x Words) Int {
	local := Local(len(x))
	local.Set(x)
	return local
}

// setDifference sets z to x − y + multiple·p.
func (f sikeField) setDifference(z, x, y Int, multiple int64) Int {
	z.Set(x.Words().Minus(y.Words()))
	z.Set(z.Words().Plus(f.constant(multiple, 0).Words()))
	return z
}

// mul has the formula of mulGeneric. Whatever it needs of x and y for the real part
// is on the stack before it stores the imaginary part, so z may be either.
func (f sikeField) mul() {
	re, im := f.parts("z")
	a, b := f.parts("x")
	c, d := f.parts("y")
	aPlusB, cPlusD := keep(a.Words().Plus(b.Words())), keep(c.Words().Plus(d.Words()))
	minusB, dMinusC := keep(f.constant(12, 0).Words().Minus(b.Words())), f.setDifference(Local(f.n), d, c, 12)
	shared := Local(2 * f.n)
	Call(f.name("product%d<>"), shared, c, aPlusB)
	Call(f.name("montgomery%d<>"), im, a, dMinusC, shared)
	Call(f.name("montgomery%d<>"), re, minusB, cPlusD, shared)
}

// square has the formula of squareGeneric.
func (f sikeField) square() {
	re, im := f.parts("z")
	a, b := f.parts("x")
	sum, twice := keep(a.Words().Plus(b.Words())), keep(a.Words().Plus(a.Words()))
	difference := f.setDifference(Local(f.n), a, b, 12)
	f.times(im, twice, b)
	f.times(re, sum, difference)
}

// add takes both parts in one chain, since the real one cannot carry.
func (f sikeField) add() {
	Pointer("z", 2*f.n).Set(Pointer("x", 2*f.n).Words().Plus(Pointer("y", 2*f.n).Words()))
}

// sub has the formula of lazySubGeneric.
func (f sikeField) sub() {
	for _, from := range []int{0, f.n} {
		part := func(name string) Int { return Pointer(name, 2*f.n).Part(from, f.n) }
		f.setDifference(part("z"), part("x"), part("y"), 4)
	}
}
