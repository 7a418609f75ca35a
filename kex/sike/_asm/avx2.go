package main

import (
	"math/big"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	avo "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

// The kernels here work on the four parts of a field.Pair at once, one in each
// 64-bit lane. That package describes the signed digits that they are made of.
const (
	digitBits = 28
	block     = 4  // digits of a factor that are held in registers
	vector    = 32 // bytes

	// AVX2 cannot shift a negative 64-bit sum, so every column of a product starts
	// at 2⁶³, less the 2³⁵ that this makes the column below carry into it. Adding
	// half a digit rounds the carry, which centres the digits on 0.
	carryBias  = 1 << (63 - digitBits)
	halfDigit  = 1 << (digitBits - 1)
	columnBias = 1<<63 - carryBias + halfDigit
)

var (
	held      = [2][block]Op{{Y0, Y1, Y2, Y3}, {Y4, Y5, Y6, Y7}}
	sums      = [block]Op{Y8, Y9, Y10, Y11}
	passing   = Y12
	product   = Y13
	carry     = Y14
	digitMask = Y15
)

// Orders for VPSHUFD, which act on each element of a pair. In memory that is an
// even and an odd digit of the real part, and then the same of the imaginary
// part. A multiplication reads the low half of each lane.
var (
	realTwice = [2]U8{0x00, 0x55}
	imagTwice = [2]U8{0xaa, 0xff}
	straight  = [2]U8{0xa0, 0xf5}
	crossed   = [2]U8{0x0a, 0x5f}
)

// digits is the length of an element of Fp in signed digits.
func (p *prime) digits() int { return p.P.BitLen()/digitBits + 1 }

// paddedDigits is that length in whole blocks.
func (p *prime) paddedDigits() int { return (p.digits() + block - 1) / block * block }

// A pairGenerator emits the products of one prime.
type pairGenerator struct {
	digits, padded, zeroDigits int
	pPlus1                     Mem // its digits from zeroDigits on
	half, signs                Mem
}

func pairKernels(primes []*prime) {
	half := avo.Quads("half", 4, halfDigit<<32|halfDigit)
	signs := avo.Quads("conjugate", 4, 1<<32|1, 1<<64-1)
	for _, p := range primes {
		g := &pairGenerator{p.digits(), p.paddedDigits(), p.E2 / digitBits, GLOBL("p"+p.name+"digits", RODATA|NOPTR), half, signs}
		rest := new(big.Int).Add(p.P.Int, big.NewInt(1))
		rest.Rsh(rest, uint(digitBits*g.zeroDigits))
		for i := range g.digits - g.zeroDigits {
			var digit big.Int
			rest.DivMod(rest.Add(rest, big.NewInt(halfDigit)), big.NewInt(1<<digitBits), &digit)
			DATA(4*i, U32(digit.Int64()-halfDigit))
		}
		pairKernel("pairMul"+p.name, "z, x, y *uint64", "sets z to x·y", g.mul)
		pairKernel("pairSquare"+p.name, "z, x *uint64", "sets z to x²", g.square)
	}
	linearKernels()
}

func pairKernel(name, parameters, does string, body func()) {
	TEXT(name, 0, "func("+parameters+")")
	Doc(name + " " + does + ".")
	Pragma("noescape")
	body()
	VZEROUPPER()
	RET()
}

// frame reserves aligned room for the columns of a product and for its unpacked
// factors, and sets the columns to their bias.
func (g *pairGenerator) frame() (columns Mem, factors [2]Mem) {
	LEAQ(AllocLocal(vector*(4*g.padded+1)).Offset(vector-1), RDI)
	ANDQ(I8(-vector), RDI)
	MOVQ(RDI, RBX)
	broadcast(columnBias, product)
	for i := range 2 * g.padded {
		VMOVDQA(product, Mem{Base: RDI, Disp: vector * i})
	}
	broadcast(carryBias, carry)
	broadcast(1<<digitBits-1, digitMask)
	return Mem{Base: RDI}, [2]Mem{{Base: RBX, Disp: 2 * vector * g.padded}, {Base: RBX, Disp: 3 * vector * g.padded}}
}

func broadcast(value uint64, to VecPhysical) {
	MOVQ(U64(value), RAX)
	VMOVQ(RAX, to.AsX())
	VPBROADCASTQ(to.AsX(), to)
}

// unpack stores one digit of the vector from, which holds two.
func unpack(order [2]U8, from Op, digit int, to Mem) {
	VPSHUFD(order[digit%2], from, product)
	VMOVDQA(product, to.Offset(vector*digit))
}

// mul computes (a + bi)(c + di) as (a, a)·(c, d) + (b, b)·(−d, c).
func (g *pairGenerator) mul() {
	columns, factors := g.frame()
	x, y := Mem{Base: Load(Param("x"), RSI)}, Mem{Base: Load(Param("y"), RAX)}
	for j := range g.digits {
		if j%2 == 0 {
			VMOVDQU(y.Offset(vector*j/2), Y0)
			VPSIGND(g.signs, Y0, Y1)
		}
		unpack(straight, Y0, j, factors[0])
		unpack(crossed, Y1, j, factors[1])
	}
	g.montgomery(columns, factors[:], func(i int) {
		VPSHUFD(realTwice[i%2], x.Offset(vector*(i/2)), held[0][i])
		VPSHUFD(imagTwice[i%2], x.Offset(vector*(i/2)), held[1][i])
	})
}

// square computes (a + bi)² as (a + b, 2a)·(a − b, b).
func (g *pairGenerator) square() {
	columns, factors := g.frame()
	x := Mem{Base: Load(Param("x"), RSI)}
	for j := range g.digits {
		if j%2 == 0 {
			VMOVDQU(x.Offset(vector*j/2), Y0)
			VPSRLDQ(U8(8), Y0, Y1)
			VPSUBD(Y1, Y0, Y0)
		}
		unpack(straight, Y0, j, factors[0])
	}
	g.montgomery(columns, factors[:1], func(i int) {
		VPSHUFD(realTwice[i%2], x.Offset(vector*(i/2)), product)
		VPSHUFD(crossed[i%2], x.Offset(vector*(i/2)), held[0][i])
		VPADDD(product, held[0][i], held[0][i])
	})
}

// montgomery multiplies the factors by x and reduces, one block of x at a time.
// hold(i) loads the block's digit i for each factor, from RSI.
func (g *pairGenerator) montgomery(columns Mem, factors []Mem, hold func(i int)) {
	MOVL(U32(g.padded/block), ECX)
	Label("block")
	for i := range block {
		hold(i)
	}
	addProducts(columns, g.digits, len(factors), func(factor, j int) {
		VMOVDQA(factors[factor].Offset(vector*j), passing)
	})

	// As p = −1 modulo a block, adding q·p clears the block's digits q. That leaves
	// q·(p + 1) to add, whose low digits are zero.
	Comment("Reduce")
	for i, q := range held[0] {
		carryThrough(columns.Offset(vector*i), q)
		VPSUBD(g.half, q, q)
	}
	addProducts(columns.Offset(vector*g.zeroDigits), g.digits-g.zeroDigits, 1, func(_, j int) {
		VPBROADCASTD(g.pPlus1.Offset(4*j), passing)
	})
	ADDQ(U8(vector*block/2), RSI)
	SUBQ(I8(-vector*block), RDI)
	DECL(ECX)
	JNE(LabelRef("block"))

	Comment("Carry and pack the upper columns")
	z := Mem{Base: Load(Param("z"), RAX)}
	for j := 0; j < g.padded; j += 2 {
		carryThrough(columns.Offset(vector*j), Y0)
		carryThrough(columns.Offset(vector*(j+1)), Y1)
		VPSLLQ(U8(32), Y1, Y1)
		VPOR(Y1, Y0, Y0)
		VPSUBD(g.half, Y0, Y0)
		VMOVDQU(Y0, z.Offset(vector*j/2))
	}
}

// carryThrough splits a column into the next carry and a digit, which is still
// too large by halfDigit.
func carryThrough(column Mem, digit Op) {
	VPADDQ(column, carry, digit)
	VPSRLQ(U8(digitBits), digit, carry)
	VPAND(digitMask, digit, digit)
}

// addProducts adds to the columns the product of each held block with a factor of
// n digits. Each column stays in a register for as long as it grows.
func addProducts(columns Mem, n, factors int, load func(factor, j int)) {
	for j := range n + block - 1 {
		for factor := 0; j < n && factor < factors; factor++ {
			load(factor, j)
			for i, x := range held[factor] {
				sum := sums[(i+j)%block]
				before := sum
				if factor == 0 && (j == 0 || i == block-1) {
					before = columns.Offset(vector * (i + j))
				}
				VPMULDQ(x, passing, product)
				VPADDQ(before, product, sum)
			}
		}
		VMOVDQA(sums[j%block], columns.Offset(vector*j))
	}
}
