package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

// A quad is four elements side by side, in five limbs of 51 bits. IFMA multiplies
// 52 bits, so a factor must have been through carry. A product's limbs are below 2^60.
type quad [5]operand.Op

func each(limb func(i int) operand.Op) (q quad) {
	for i := range q {
		q[i] = limb(i)
	}
	return q
}

// vector returns the result of an instruction, whose operands are in the assembler's order.
func vector(instruction func(...operand.Op), operands ...operand.Op) operand.Op {
	v := build.YMM()
	instruction(append(operands, v)...)
	return v
}

// lanes returns the mask of the given elements of a quad.
func lanes(bits uint32) operand.Op {
	r, k := build.GP32(), build.K()
	build.MOVL(operand.U32(bits), r)
	build.KMOVW(r, k)
	return k
}

// swapped exchanges the first element with the second, and the third with the fourth.
func swapped(limb operand.Op) operand.Op { return vector(build.VPSHUFD, operand.U8(0x4E), limb) }

// ladderIFMA is the whole loop of RFC 7748, Section 5. The state is the quad
// (x2, z2, x3, z3), and a step is three products of quads.
func ladderIFMA() {
	const limbMask = 1<<51 - 1
	bias := [2]operand.Mem{Quads("biasLow", 4, (limbMask-18)<<10), Quads("biasHigh", 4, limbMask<<10)} // 2^10 p
	a24, inOrder, crossed := Quads("a24", 4, 121665), Quads("inOrder", 4, 0, 1, 2, 3), Quads("crossed", 4, 0, 1, 1, 0)
	maskAt, nineteen := Quads("limbMask", 4, limbMask), Quads("nineteen", 4, 19)

	begin("ladderIFMA", "func(state, factors *[5][4]uint64, swaps *[255]byte)")
	state, factors, swaps := elements(Pointer("state"), 5), elements(Pointer("factors"), 5), Pointer("swaps")
	mask, zero := vector(build.VMOVDQU64, maskAt), vector(build.VMOVDQU64, Quads("zero", 4, 0))
	first, second, odd, upper, notFirst := lanes(0b0001), lanes(0b0010), lanes(0b1010), lanes(0b1100), lanes(0b1110)

	carry := func(q quad) quad {
		return each(func(i int) operand.Op {
			limb, in := vector(build.VPANDQ, mask, q[i]), vector(build.VPSRLQ, operand.U8(51), q[(i+4)%5])
			if i == 0 {
				build.VPMADD52LUQ(nineteen, in, limb)
				return limb
			}
			return vector(build.VPADDQ, in, limb)
		})
	}
	// sumsAndDifferences turns (a, b, c, d) into (a+b, a-b, c+d, c-d), in the chosen lanes. It spoils q.
	sumsAndDifferences := func(q quad, chosen ...operand.Op) quad {
		return each(func(i int) operand.Op {
			other := swapped(q[i])
			build.VPSUBQ(q[i], vector(build.VMOVDQU64, bias[min(i, 1)]), odd, q[i])
			build.VPADDQ(append(append([]operand.Op{other, q[i]}, chosen...), q[i])...)
			return q[i]
		})
	}
	blend := func(where, chosen, rest operand.Op) operand.Op {
		v := vector(build.VMOVDQA64, rest)
		build.VMOVDQA64(chosen, where, v)
		return v
	}

	v, step := each(func(i int) operand.Op { return vector(build.VMOVDQU64, state[i]) }), cleared()
	build.Label("step")
	swap := vector(build.VPBROADCASTB, swaps.Idx(step, 1))
	t := carry(sumsAndDifferences(v)) // (A, B, C, D)
	permuted := func(order operand.Mem) quad {
		index := vector(build.VPXORQ, order, swap)
		return each(func(i int) operand.Op { return vector(build.VPERMQ, t[i], index) })
	}
	m := product(permuted(inOrder), permuted(crossed), zero) // (AA, BB, CB, DA)
	carried := carry(m)
	u := carry(sumsAndDifferences(m, notFirst)) // (AA, E, CB+DA, CB-DA)
	m = product(u, each(func(i int) operand.Op {
		small := zero
		if i == 0 {
			small = vector(build.VMOVDQU64, a24)
		}
		return blend(upper, u[i], blend(first, swapped(carried[i]), small))
	}), zero)
	for i := range m { // (x2, AA + a24·E, x3, z3/x1)
		build.VPADDQ(swapped(u[i]), m[i], second, m[i])
	}
	m = product(carry(m), each(func(i int) operand.Op { return blend(second, u[i], vector(build.VMOVDQU64, factors[i])) }), zero)
	for i := range v {
		build.VMOVDQA64(m[i], v[i])
	}
	build.INCQ(step)
	build.CMPQ(step, operand.U32(255))
	build.JB(operand.LabelRef("step"))

	for i, limb := range carry(v) {
		build.VMOVDQU64(limb, state[i])
	}
	build.VZEROUPPER()
	build.RET()
}

// product multiplies by columns. The high half of a partial product starts at bit
// 52, so it counts twice in the next column. Columns 5 to 9 come back 19 times.
func product(x, y quad, zero operand.Op) quad {
	sum := func(instruction func(...operand.Op), k int) reg.VecVirtual {
		total := build.YMM()
		build.VMOVDQA64(zero, total)
		for i := max(0, k-4); i <= min(k, 4); i++ {
			instruction(x[i], y[k-i], total)
		}
		return total
	}
	column := func(k int) operand.Op {
		if k == 0 {
			return sum(build.VPMADD52LUQ, k)
		}
		high := sum(build.VPMADD52HUQ, k-1)
		if build.VPADDQ(high, high, high); k < 9 {
			build.VPADDQ(sum(build.VPMADD52LUQ, k), high, high)
		}
		return high
	}
	return each(func(k int) operand.Op {
		top := column(k + 5)
		eighteen := vector(build.VPADDQ, vector(build.VPSLLQ, operand.U8(4), top), vector(build.VPADDQ, top, top))
		return vector(build.VPADDQ, eighteen, vector(build.VPADDQ, top, column(k)))
	})
}
