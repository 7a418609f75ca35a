// This program writes the amd64 kernels of package gcm, whose gcm_amd64.go says
// what each one does. They name their registers, because one above Y15 would
// need AVX-512.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

//go:generate go run . -out ../kernels_amd64.s -pkg gcm

const ymmSize = 32

// A batch is sixteen blocks, two to a register.
var (
	batch             = []VecPhysical{Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7}
	counters, reverse = Y8, Y9
	low, middle, high = Y10, Y11, Y12 // a sum of products, as Karatsuba's method leaves it
	a, b, t           = Y13, Y14, Y15
)

var reversal, firstCounters, counterStep, modulus Mem

func constant(name string, quads ...uint64) Mem {
	symbol := GLOBL(name, RODATA|NOPTR)
	for i := range 4 {
		DATA(8*i, U64(quads[i%len(quads)]))
	}
	return symbol
}

func main() {
	ConstraintExpr("!purego")
	reversal = constant("reversal", 0x08090A0B0C0D0E0F, 0x0001020304050607)
	firstCounters = constant("firstCounters", 0, 0, 1, 0)
	counterStep = constant("counterStep", 2, 0)
	modulus = constant("modulus", 0xC2<<56, 0) // x⁶³ + x⁶² + x⁵⁷

	TEXT("extendedFeatures", NOSPLIT, "func() (ecx uint32)")
	MOVL(U32(7), EAX)
	XORL(ECX, ECX)
	CPUID()
	Store(ECX, ReturnIndex(0))
	RET()

	// With four equal columns, ShiftRows does nothing.
	kernel("subWord", "func(word uint32) uint32", func() {
		word := Load(Param("word"), GP32())
		VMOVD(word, X0)
		VPBROADCASTD(X0, X0)
		VPXOR(X1, X1, X1)
		VAESENCLAST(X1, X0, X0)
		VMOVD(X0, word)
		Store(word, ReturnIndex(0))
	})
	fillPowers()
	hashBlocks()
	kernel("encryptBatch", "func(keys *[60]uint32, rounds int, counter *[16]byte, dst, src *[256]byte)", func() {
		newCipher().encrypt(func(int) {})
	})
	encryptAndHash()
	Generate()
}

func kernel(name, signature string, body func()) {
	TEXT(name, NOSPLIT, signature)
	body()
	VZEROUPPER()
	RET()
}

func integer(name string) Register { return Load(Param(name), GP64()) }
func pointer(name string) Mem      { return Mem{Base: integer(name)} }

// A cipher is AES in counter mode, from src to dst.
type cipher struct{ keys, lastKey, dst, src Mem }

// newCipher keeps the counter blocks reversed, so that inc32 is an addition.
func newCipher() cipher {
	c := cipher{keys: pointer("keys"), lastKey: pointer("rounds"), dst: pointer("dst"), src: pointer("src")}
	SHLQ(U8(4), c.lastKey.Base)
	c.lastKey = c.keys.Idx(c.lastKey.Base, 1)
	VMOVDQU(reversal, reverse)
	VBROADCASTI128(pointer("counter"), counters)
	VPSHUFB(reverse, counters, counters)
	VPADDD(firstCounters, counters, counters)
	return c
}

// encrypt emits one batch, with other work after each of rounds 1 to 9.
func (c cipher) encrypt(between func(round int)) {
	VBROADCASTI128(c.keys, t)
	for _, v := range batch {
		VPSHUFB(reverse, counters, v)
		VPADDD(counterStep, counters, counters)
		VPXOR(t, v, v)
	}
	for round := 1; round < 14; round++ {
		if round == 10 {
			CMPQ(c.lastKey.Index, U32(16*10))
			JE(LabelRef("last"))
		}
		VBROADCASTI128(c.keys.Offset(16*round), t)
		for _, v := range batch {
			VAESENC(t, v, v)
		}
		if round < 10 {
			between(round)
		}
	}
	Label("last")
	VBROADCASTI128(c.lastKey, t)
	for i, v := range batch {
		VAESENCLAST(t, v, v)
		VPXOR(c.src.Offset(i*ymmSize), v, v)
	}
	for i, v := range batch {
		VMOVDQU(v, c.dst.Offset(i*ymmSize))
	}
}

// A width is the view of the registers that holds one block or two.
type width func(VecPhysical) Register

func one(v VecPhysical) Register { return v.AsX() }
func two(v VecPhysical) Register { return v }

// folded is the distance from a power to the sum of its two halves.
const folded = 256

// multiply adds the product of register a and a power to the sum, or starts the sum with it.
func (w width) multiply(power Mem, start bool) {
	term := func(selector uint8, x, y Op, sum VecPhysical) {
		if start {
			VPCLMULQDQ(U8(selector), x, y, w(sum))
			return
		}
		VPCLMULQDQ(U8(selector), x, y, w(t))
		VPXOR(w(t), w(sum), w(sum))
	}
	VMOVDQU(power, w(b))
	term(0x00, w(b), w(a), low)
	term(0x11, w(b), w(a), high)
	VPSHUFD(U8(0x4E), w(a), w(b))
	VPXOR(w(b), w(a), w(a))
	term(0x00, power.Offset(folded), w(a), middle)
}

// reduce divides the sum by x¹²⁸ in POLYVAL's field, 64 bits at a time. It
// leaves the result in the lower half of register a, and zero in the upper.
func (w width) reduce() {
	VPXOR(w(low), w(middle), w(middle))
	VPXOR(w(high), w(middle), w(middle))
	for _, step := range [][2]VecPhysical{{low, middle}, {middle, high}} {
		from, into := w(step[0]), w(step[1])
		VPCLMULQDQ(U8(0), modulus, from, w(t))
		VPSHUFD(U8(0x4E), from, from)
		VPXOR(from, into, into)
		VPXOR(w(t), into, into)
	}
	if w(a).Size() == ymmSize {
		VEXTRACTI128(U8(1), high, a.AsX())
		VPXOR(high.AsX(), a.AsX(), a.AsX())
	} else {
		VMOVDQA(high.AsX(), a.AsX())
	}
}

func fillPowers() {
	kernel("fillPowers", "func(powers *[2][16][2]uint64)", func() {
		first := pointer("powers")
		h, at := first.Offset(15*16), Mem{Base: GP64()}
		LEAQ(h, at.Base)
		VMOVDQU(h, a.AsX())
		Label("next")
		VMOVDQU(a.AsX(), at)
		VPSHUFD(U8(0x4E), a.AsX(), b.AsX())
		VPXOR(a.AsX(), b.AsX(), b.AsX())
		VMOVDQU(b.AsX(), at.Offset(folded))
		width(one).multiply(h, true)
		width(one).reduce()
		SUBQ(U8(16), at.Base)
		CMPQ(at.Base, first.Base)
		JAE(LabelRef("next"))
	})
}

func hashBlocks() {
	kernel("hashBlocks", "func(powers *[2][16][2]uint64, sum *[2]uint64, data *byte, size int)", func() {
		powers, sum, data, i := pointer("powers"), pointer("sum"), pointer("data"), integer("size")
		ADDQ(i, data.Base)
		NEGQ(i) // counts up to zero, from the ends of the data and of the powers
		block := func() {
			VMOVDQU(data.Idx(i, 1), a.AsX())
			VPSHUFB(reversal, a.AsX(), a.AsX())
		}
		power := powers.Idx(i, 1).Offset(256)
		block()
		VPXOR(sum, a.AsX(), a.AsX())
		width(one).multiply(power, true)
		Label("next")
		ADDQ(U8(16), i)
		JZ(LabelRef("done"))
		block()
		width(one).multiply(power, false)
		JMP(LabelRef("next"))
		Label("done")
		width(one).reduce()
		VMOVDQU(a.AsX(), sum)
	})
}

// encryptAndHash has read all of a batch of hashed before it writes that batch of dst.
func encryptAndHash() {
	kernel("encryptAndHash", "func(keys *[60]uint32, rounds int, counter *[16]byte, dst, src *byte, "+
		"powers *[2][16][2]uint64, sum *[2]uint64, hashed *byte, batches int)", func() {
		c, powers, sum, hashed, batches := newCipher(), pointer("powers"), pointer("sum"), pointer("hashed"), integer("batches")
		VMOVDQU(sum, a.AsX())
		Label("next")
		c.encrypt(func(round int) {
			switch offset := (round - 1) * ymmSize; round {
			case 1: // register a still has the sum so far
				VMOVDQU(hashed, b)
				VPSHUFB(reverse, b, b)
				VPXOR(b, a, a)
				width(two).multiply(powers, true)
			default:
				VMOVDQU(hashed.Offset(offset), a)
				VPSHUFB(reverse, a, a)
				width(two).multiply(powers.Offset(offset), false)
			case 9:
				width(two).reduce()
			}
		})
		for _, p := range []Mem{c.dst, c.src, hashed} {
			ADDQ(U32(len(batch)*ymmSize), p.Base)
		}
		DECQ(batches)
		JNZ(LabelRef("next"))
		VMOVDQU(a.AsX(), sum)
	})
}
