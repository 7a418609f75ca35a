// This program writes the amd64 kernels of package x25519.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

//go:generate go run . -out ../kernels_amd64.s -pkg x25519

func main() {
	build.ConstraintExpr("!purego")

	begin("mul", "func(z, x, y *[4]uint64)")
	mul(Pointer("z"), Pointer("x"), Pointer("y"))
	build.RET()

	begin("square", "func(z, x *[4]uint64)")
	square(Pointer("z"), Pointer("x"))
	build.RET()

	ladderStep()
	ladderIFMA()
	addAffine()
	lookup()
	build.Generate()
}

func begin(name, signature string) { build.TEXT(name, build.NOSPLIT, signature) }

// elements returns n consecutive field elements.
func elements(first operand.Mem, n int) []operand.Mem {
	list := make([]operand.Mem, n)
	for i := range list {
		list[i] = first.Offset(32 * i)
	}
	return list
}

func locals(n int) []operand.Mem { return elements(build.AllocLocal(32*n), n) }

// ladderStep is the body of the loop in RFC 7748, Section 5. The sum does not
// depend on the order of the two points, so the swap only picks which one is
// doubled. Neighbouring products are independent, so that they overlap.
func ladderStep() {
	begin("ladderStep", "func(state *[5][4]uint64, swap uint64)")
	state, t := elements(Pointer("state"), 5), locals(6)
	x1, x2, z2, x3, z3 := state[0], state[1], state[2], state[3], state[4]
	a, b, c, d, da, cb := t[0], t[1], t[2], t[3], t[4], t[5]

	sub(d, x3, z3)
	add(c, x3, z3)
	add(a, x2, z2)
	sub(b, x2, z2)
	mul(da, d, a)
	mul(cb, c, b)
	swap := build.Load(build.Param("swap"), build.GP64())
	build.TESTQ(swap, swap)
	moveIfNotZero(a, c)
	moveIfNotZero(b, d)
	square(a, a)
	square(b, b)
	sub(z3, da, cb)
	add(x3, da, cb)
	sub(c, a, b)
	square(z3, z3)
	mulSmall(d, c, 121665)
	square(x3, x3)
	add(d, d, a)
	mul(z3, z3, x1)
	mul(x2, a, b)
	mul(z2, c, d)
	build.RET()
}

// addAffine is the addition of RFC 8032, Section 5.1.4, with Z2 = 1. The table's
// entries are halved, which saves doubling Z1.
func addAffine() {
	begin("addAffine", "func(p *[4][4]uint64, q *[3][4]uint64)")
	p, q, t := elements(Pointer("p"), 4), elements(Pointer("q"), 3), locals(5)
	x, y, z, xy := p[0], p[1], p[2], p[3]
	a, b, c, e, f := t[0], t[1], t[2], t[3], t[4]

	add(b, y, x)
	sub(a, y, x)
	mul(c, xy, q[2])
	mul(b, b, q[0])
	mul(a, a, q[1])
	sub(f, z, c)
	add(c, z, c) // G
	sub(e, b, a)
	add(b, b, a) // H
	mul(z, f, c)
	mul(x, e, f)
	mul(y, c, b)
	mul(xy, e, b)
	build.RET()
}

// lookup reads all nine entries of a row, and keeps one.
func lookup() {
	begin("lookup", "func(entry *[3][4]uint64, row *[9][3][4]uint64, index uint64)")
	entry, row := elements(Pointer("entry"), 3), elements(Pointer("row"), 27)
	index, minusOne, zero := build.YMM(), build.YMM(), build.YMM()
	build.VMOVQ(build.Load(build.Param("index"), build.GP64()), index.AsX())
	build.VPBROADCASTQ(index.AsX(), index)
	build.VPXOR(zero, zero, zero)
	build.VPCMPEQQ(zero, zero, minusOne)
	kept := []reg.VecVirtual{build.YMM(), build.YMM(), build.YMM()}
	for i := range 9 {
		mask := build.YMM()
		build.VPCMPEQQ(index, zero, mask)
		build.VPADDQ(minusOne, index, index)
		for j, sum := range kept {
			part := build.YMM()
			if i == 0 {
				part = sum
			}
			build.VPAND(row[3*i+j], mask, part)
			if i > 0 {
				build.VPOR(part, sum, sum)
			}
		}
	}
	for j, sum := range kept {
		build.VMOVDQU(sum, entry[j])
	}
	build.VZEROUPPER()
	build.RET()
}
