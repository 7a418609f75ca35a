package main

import (
	"slices"

	"github.com/mmcloughlin/avo/attr"
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	avo "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

// Registers are assigned by hand, because twelve limbs need all fifteen. RDX is
// the multiplier of MULX. BP comes last, since using it costs a frame.
var (
	scratch = RAX
	base    = RBX
	pool    = []Op{RCX, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15, RBP}
)

// A number is a list of limbs in registers or in memory, lowest first.
type number []Op

// A generator emits the kernels of one prime. Package field documents what they
// compute, beside their portable twins.
type generator struct {
	n, zeroLimbs int
	pPlus1, p12  number
}

func kernels(p *prime) {
	g := &generator{n: p.limbs(), zeroLimbs: p.E2 / 64}
	g.pPlus1 = g.at(avo.Quads("p"+p.name+"plus1", g.n, p.linear(1, 1)...), 0)
	g.p12 = g.at(avo.Quads("p"+p.name+"times12", g.n, p.linear(12, 0)...), 0)

	kernel := func(name, pointers, does string, flags attr.Attribute, body func()) {
		TEXT(name+p.name, flags, "func("+pointers+" *uint64)")
		Doc(name + p.name + " " + does + ".")
		Pragma("noescape")
		body()
		RET()
	}
	kernel("mul", "z, x, y", "sets z to x·y in Fp²", 0, g.mul)
	kernel("square", "z, x", "sets z to x² in Fp²", 0, g.square)
	kernel("fpMul", "z, x, y", "sets z to x·y in Fp", NOSPLIT, g.fpMul)
}

// at returns the i-th number of n limbs at m.
func (g *generator) at(m Mem, i int) number {
	x := make(number, g.n)
	for j := range x {
		x[j] = m.Offset(8 * (g.n*i + j))
	}
	return x
}

// argument loads a pointer to an element of Fp², and returns its two parts.
func (g *generator) argument(name string, r Register) [2]number {
	m := Mem{Base: Load(Param(name), r)}
	return [2]number{g.at(m, 0), g.at(m, 1)}
}

func (g *generator) load(x number) number {
	r := number(slices.Clone(pool[:g.n]))
	x.copyTo(r)
	return r
}

func (x number) copyTo(z number) number { return z.chain(MOVQ, MOVQ, x) }
func (x number) add(y number) number    { return x.chain(ADDQ, ADCQ, y) }
func (x number) sub(y number) number    { return x.chain(SUBQ, SBBQ, y) }

func (x number) chain(first, rest func(from, to Op), y number) number {
	first(y[0], x[0])
	for i := 1; i < len(x); i++ {
		rest(y[i], x[i])
	}
	return x
}

// A window is the part of the frame that one Montgomery product works in, so
// that a single register addresses all of it.
type window struct {
	x, y               number
	result, low, spill Mem // result holds a pointer
}

func (g *generator) windowSize() int { return 8 * (2*g.n + 3) }

func (g *generator) window(m Mem) window {
	return window{g.at(m.Offset(24), 0), g.at(m.Offset(24), 1), m, m.Offset(8), m.Offset(16)}
}

// twoWindows reserves the windows for the real and the imaginary part of z.
func (g *generator) twoWindows() (frame Mem, re, im window) {
	frame = AllocLocal(2 * g.windowSize())
	re, im = g.window(frame), g.window(frame.Offset(g.windowSize()))
	Load(Param("z"), scratch)
	MOVQ(scratch, re.result)
	ADDQ(U8(8*g.n), scratch)
	MOVQ(scratch, im.result)
	return frame, re, im
}

// bothProducts loops over the two windows. Unrolled, the larger primes would
// overflow the processor's cache of decoded instructions.
func (g *generator) bothProducts(frame Mem, addend number) {
	LEAQ(frame, base)
	Label("part")
	g.montgomery(g.window(Mem{Base: base}), addend)
	ADDQ(U32(g.windowSize()), base)
	LEAQ(frame.Offset(2*g.windowSize()), scratch)
	CMPQ(base, scratch)
	JNE(LabelRef("part"))
}

func (g *generator) mul() {
	frame, re, im := g.twoWindows()
	local := AllocLocal(8 * 3 * g.n)
	sum, shared := g.at(local, 0), append(g.at(local, 1), g.at(local, 2)...)
	x, y := g.argument("x", scratch), g.argument("y", base)

	Comment("With x = a + bi and y = c + di: a + b, and the factors of (12p - b)(c + d) and a(d - c + 12p)")
	a := g.load(x[0])
	a.copyTo(im.x)
	a.add(x[1]).copyTo(sum)
	g.load(g.p12).sub(x[1]).copyTo(re.x)
	g.load(y[0]).add(y[1]).copyTo(re.y)
	g.load(y[1]).add(g.p12).sub(y[0]).copyTo(im.y)

	Comment("Both parts add c(a + b)")
	acc := newAccumulator(nil, re.spill)
	for i, limb := range y[0] {
		low := acc.addRow(limb, sum, shared[i])
		if IsRegister(low) {
			MOVQ(low, shared[i])
			acc.release(low)
		}
	}
	acc.limbs.copyTo(shared[g.n:])
	g.bothProducts(frame, shared)
}

func (g *generator) square() {
	frame, re, im := g.twoWindows()
	x := g.argument("x", scratch)

	Comment("With x = a + bi: the factors of (a + b)(a - b + 12p) and 2ab")
	b := g.load(x[1])
	b.copyTo(im.x)
	b.add(x[0]).copyTo(re.x)
	g.load(x[0]).add(g.p12).sub(x[1]).copyTo(re.y)
	a := g.load(x[0])
	a.add(a).copyTo(im.y)
	g.bothProducts(frame, nil)
}

func (g *generator) fpMul() {
	w := g.window(AllocLocal(g.windowSize()))
	MOVQ(Load(Param("z"), scratch), w.result)
	g.load(g.argument("x", scratch)[0]).copyTo(w.x)
	w.y = g.argument("y", base)[0]
	g.montgomery(w, nil)
}
