package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Arithmetic modulo 2^255 - 19 on four limbs, where 2^256 = 38. An element is
// tight if it is below 2^255 + 2^23. Products take anything and are tight. Sums
// and differences need tight operands, and are not. The result may be an operand.

type limbs = []reg.GPVirtual

func fresh(n int) limbs {
	r := make(limbs, n)
	for i := range r {
		r[i] = build.GP64()
	}
	return r
}

func limb(x operand.Mem, i int) operand.Mem { return x.Offset(8 * i) }

func store(z operand.Mem, r limbs) {
	for i := range 4 {
		build.MOVQ(r[i], limb(z, i))
	}
}

// cleared returns a zero, and clears both carry flags.
func cleared() reg.GPVirtual {
	zero := build.GP64()
	build.XORL(zero.As32(), zero.As32())
	return zero
}

// chain applies first and then rest to the limbs of x and y, and returns the
// result with 38 if that carried, or else 0.
func chain(x, y operand.Mem, first, rest func(a, b operand.Op)) (r limbs, fix reg.GPVirtual) {
	r, fix = fresh(4), build.GP64()
	for i := range r {
		build.MOVQ(limb(x, i), r[i])
	}
	first(limb(y, 0), r[0])
	for i := 1; i < 4; i++ {
		rest(limb(y, i), r[i])
	}
	build.MOVL(operand.U32(0), fix.As32())
	build.SBBQ(operand.U8(0), fix)
	build.ANDL(operand.U8(38), fix.As32())
	return r, fix
}

func add(z, x, y operand.Mem) {
	r, fix := chain(x, y, build.ADDQ, build.ADCQ)
	build.ADDQ(fix, r[0]) // after a carry the rest is below 2^24, so this cannot carry
	store(z, r)
}

func sub(z, x, y operand.Mem) {
	r, fix := chain(x, y, build.SUBQ, build.SBBQ)
	build.SUBQ(fix, r[0]) // after a borrow the rest is above 2^254, so this ends without one
	for _, l := range r[1:] {
		build.SBBQ(operand.U8(0), l)
	}
	store(z, r)
}

// moveIfNotZero copies x to z unless the zero flag is set. It keeps the flags.
func moveIfNotZero(z, x operand.Mem) {
	for i := range 4 {
		r := build.GP64()
		build.MOVQ(limb(z, i), r)
		build.CMOVQNE(limb(x, i), r)
		build.MOVQ(r, limb(z, i))
	}
}

// firstRow returns the five limbs of RDX times x.
func firstRow(x operand.Mem) limbs {
	r, low := fresh(5), build.GP64()
	build.MULXQ(limb(x, 0), r[0], r[1])
	for j := 1; j < 4; j++ {
		build.MULXQ(limb(x, j), low, r[j+1])
		if j == 1 {
			build.ADDQ(low, r[j])
		} else {
			build.ADCQ(low, r[j])
		}
	}
	build.ADCQ(operand.U8(0), r[4])
	return r
}

// addRow adds RDX times x to the four limbs of r, and returns the fifth.
func addRow(r limbs, x func(j int) operand.Op) reg.GPVirtual {
	zero, low, high := cleared(), build.GP64(), build.GP64()
	for j := range 4 {
		build.MULXQ(x(j), low, high)
		build.ADCXQ(low, r[j])
		if j < 3 {
			build.ADOXQ(high, r[j+1])
		}
	}
	build.ADOXQ(zero, high)
	build.ADCXQ(zero, high)
	return high
}

func mul(z, x, y operand.Mem) {
	build.MOVQ(limb(x, 0), reg.RDX)
	r := firstRow(y)
	for i := 1; i < 4; i++ {
		build.MOVQ(limb(x, i), reg.RDX)
		r = append(r, addRow(r[i:], func(j int) operand.Op { return limb(y, j) }))
	}
	reduce(z, r)
}

func mulSmall(z, x operand.Mem, factor uint32) {
	build.MOVL(operand.U32(factor), reg.EDX)
	r := firstRow(x)
	tighten(z, r, r[4])
}

func square(z, x operand.Mem) {
	// The six products of different limbs.
	r, low, high := fresh(8), build.GP64(), build.GP64()
	build.MOVQ(limb(x, 0), reg.RDX)
	build.MULXQ(limb(x, 1), r[1], r[2])
	build.MULXQ(limb(x, 2), low, r[3])
	build.ADDQ(low, r[2])
	build.MULXQ(limb(x, 3), low, r[4])
	build.ADCQ(low, r[3])
	build.MOVQ(limb(x, 3), reg.RDX)
	build.MULXQ(limb(x, 1), low, r[5])
	build.ADCQ(low, r[4])
	build.MULXQ(limb(x, 2), low, r[6])
	build.ADCQ(low, r[5])
	build.ADCQ(operand.U8(0), r[6])
	build.MOVQ(limb(x, 1), reg.RDX)
	build.MULXQ(limb(x, 2), low, high)
	build.ADDQ(low, r[3])
	build.ADCQ(high, r[4])
	build.ADCQ(operand.U8(0), r[5])
	build.ADCQ(operand.U8(0), r[6])

	// One chain of carries doubles them, while the other adds the squares.
	r[7] = cleared()
	for i := range 4 {
		halves := limbs{low, high}
		if i == 0 {
			halves[0] = r[0]
		}
		build.MOVQ(limb(x, i), reg.RDX)
		build.MULXQ(reg.RDX, halves[0], halves[1])
		for j, half := range halves {
			if k := 2*i + j; k > 0 {
				build.ADCXQ(r[k], r[k])
				build.ADOXQ(half, r[k])
			}
		}
	}
	reduce(z, r)
}

// reduce folds eight limbs into z.
func reduce(z operand.Mem, r limbs) {
	build.MOVL(operand.U32(38), reg.EDX)
	tighten(z, r, addRow(r, func(j int) operand.Op { return r[4+j] }))
}

// tighten folds everything from bit 255 up into z. The fifth limb is below 2^17.
func tighten(z operand.Mem, r limbs, top reg.GPVirtual) {
	build.BTRQ(operand.U8(63), r[3])
	build.ADCQ(top, top)
	build.IMUL3Q(operand.U8(19), top, top)
	build.ADDQ(top, r[0])
	for _, l := range r[1:4] {
		build.ADCQ(operand.U8(0), l)
	}
	store(z, r)
}
