package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

// addAffine is addDistinct with Z₂ = 1.
func addAffine() {
	TEXT("addAffine", NOSPLIT, "func(p *[3][4]uint64, q *[2][4]uint64)")
	x1, y1, z1 := coordinates("p")
	x2, y2, _ := coordinates("q")
	a, b, run, rise := local(), local(), local(), local()
	square(a, z1)
	mul(rise, y2, z1)
	mul(run, x2, a)
	mul(rise, rise, a)
	sub(run, run, x1)
	sub(rise, rise, y1)
	finishChord(x1, y1, z1, run, rise, a, b)
	RET()
}

// lookup reads all 32 entries, and keeps the one whose number is the index. It also asks
// the cache for the next row, which then arrives during the addition. A prefetch cannot fault.
func lookup() {
	TEXT("lookup", NOSPLIT, "func(out *[2][4]uint64, table *[32][2][4]uint64, index uint64)")
	out, table, left := Pointer("out"), Pointer("table"), GP64()
	x, y, distance, zeros, minusOne, mask, t := YMM(), YMM(), YMM(), YMM(), YMM(), YMM(), YMM()
	VMOVQ(Load(Param("index"), GP64()), distance.AsX())
	VPBROADCASTQ(distance.AsX(), distance)
	VPXOR(distance, distance, zeros)
	VPCMPEQQ(zeros, zeros, minusOne)
	VMOVDQA(zeros, x)
	VMOVDQA(zeros, y)
	MOVQ(U32(32), left)
	Label("entries")
	PREFETCHT0(table.Offset(32 * 2 * elementSize))
	VPCMPEQQ(zeros, distance, mask)
	for i, kept := range []VecVirtual{x, y} {
		VPAND(table.Offset(i*elementSize), mask, t)
		VPOR(t, kept, kept)
	}
	VPADDQ(minusOne, distance, distance)
	ADDQ(U8(2*elementSize), table.Base)
	DECQ(left)
	JNZ(LabelRef("entries"))
	VMOVDQU(x, out)
	VMOVDQU(y, out.Offset(elementSize))
	VZEROUPPER()
	RET()
}

func negateIf() {
	TEXT("negateIf", NOSPLIT, "func(y *[4]uint64, c uint64)")
	y, c, r := limbs(Pointer("y")), Load(Param("c"), GP64()), copyOf(limbs(prime))
	ripple(SUBQ, SBBQ, y, r)
	TESTQ(c, c)
	ripple(CMOVQEQ, CMOVQEQ, y, r)
	ripple(MOVQ, MOVQ, r, y)
	RET()
}

// mix works modulo 2³²⁰. A negative factor is 2⁶⁴ too large as a limb, and that is taken off again.
func mix() {
	const steps = 57
	TEXT("mix", NOSPLIT, "func(z, x, y *[5]uint64, u, v int64, m *[6]uint64)")
	wide := func(x Mem) []Op { return append(limbs(x), x.Offset(elementSize)) }
	var sum []Op
	for _, term := range [][2]string{{"x", "u"}, {"y", "v"}} {
		x, factor := Pointer(term[0]), Load(Param(term[1]), GP64())
		sum = accumulate(sum, factor, wide(x))[:5]
		SARQ(U8(63), factor)
		excess := copyOf(limbs(x))
		for _, limb := range excess {
			ANDQ(factor, limb)
		}
		ripple(SUBQ, SBBQ, excess, sum[1:])
	}
	m, c := Pointer("m"), copyOf(sum[:1])[0]
	IMULQ(m.Offset(40), c)
	SHLQ(U8(64-steps), c)
	SHRQ(U8(64-steps), c)
	sum = accumulate(sum, c, wide(m))[:5]
	for i := range 4 {
		SHRQ(U8(steps), sum[i+1], sum[i])
	}
	SARQ(U8(steps), sum[4])
	ripple(MOVQ, MOVQ, sum, wide(Pointer("z")))
	RET()
}
