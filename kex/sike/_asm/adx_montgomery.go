package main

import (
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// montgomery stores (w.x·w.y + addend)/R mod p, reducing after each row.
// The addend has 2n limbs, or none.
func (g *generator) montgomery(w window, addend number) {
	acc := newAccumulator(addend[:len(addend)/2], w.spill)
	for _, limb := range w.x {
		Comment("Multiply and reduce")
		q := acc.addRow(limb, w.y, w.low)

		// As p = −1 mod 2⁶⁴, adding q·p clears the limb q that was just shifted
		// out. That leaves q·(p + 1) to add, whose low limbs are zero.
		MOVQ(q, RDX)
		acc.release(q)
		high := acc.take()
		XORL(scratch.As32(), scratch.As32())
		for j := g.zeroLimbs; j < g.n; j++ {
			MULXQ(g.pPlus1[j], scratch, high)
			ADCXQ(scratch, acc.limbs[j-1])
			ADOXQ(high, acc.limbs[j])
		}
		ADCQ(U8(0), acc.limbs[g.n-1])
		acc.release(high)
	}
	if !IsRegister(acc.limbs[0]) {
		MOVQ(acc.limbs[0], RDX)
		acc.limbs[0] = RDX
	}
	if addend != nil {
		acc.limbs.add(addend[g.n:])
	}
	MOVQ(w.result, scratch)
	acc.limbs.copyTo(g.at(Mem{Base: scratch}, 0))
}

// An accumulator is the running sum of a product, less the limbs shifted out.
type accumulator struct {
	limbs number // empty for zero
	free  []Op
	spill Mem // takes the lowest limb when no register is free
}

func newAccumulator(start number, spill Mem) *accumulator {
	return &accumulator{start, slices.Clone(pool), spill}
}

func (a *accumulator) take() Op {
	if len(a.free) == 0 {
		MOVQ(a.limbs[0], a.spill)
		a.release(a.limbs[0])
		a.limbs[0] = a.spill
	}
	r := a.free[0]
	a.free = a.free[1:]
	return r
}

func (a *accumulator) release(limb Op) {
	if IsRegister(limb) {
		a.free = slices.Insert(a.free, 0, limb)
	}
}

// addRow adds x·y and shifts out the lowest limb. It returns that limb: in a
// register for the caller to release if there is one to spare, or else in slot.
func (a *accumulator) addRow(x Op, y number, slot Op) (low Op) {
	first := len(a.limbs) == 0
	MOVQ(x, RDX)
	XORL(scratch.As32(), scratch.As32()) // clears both carries
	high := a.take()
	MULXQ(y[0], scratch, high)
	if !first && IsRegister(a.limbs[0]) {
		low = a.limbs[0]
		ADCXQ(scratch, low)
	} else {
		if !first {
			ADCXQ(a.limbs[0], scratch)
		}
		low = slot
		if len(y) < len(pool) {
			low = a.take()
		}
		MOVQ(scratch, low)
	}

	// Each old limb is added to the previous high half, which frees its
	// register for the next high half.
	var next number
	for j := 1; j < len(y); j++ {
		if !first {
			ADOXQ(a.limbs[j], high)
			a.release(a.limbs[j])
		}
		next = append(next, high)
		high = a.take()
		MULXQ(y[j], scratch, high)
		ADCXQ(scratch, next[j-1])
	}
	if !first {
		MOVL(U32(0), scratch.As32())
		ADOXQ(scratch, high)
	}
	ADCQ(U8(0), high)
	a.limbs = append(next, high)
	return low
}
