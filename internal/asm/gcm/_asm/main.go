// This program writes the amd64 kernels of package gcm, whose gcm_amd64.go says
// what each one does. They name their registers, because avo would take one
// above Y15 without asking, and that needs AVX-512.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

//go:generate go run . -out ../kernels_amd64.s -pkg gcm

const batchSize = 256

var (
	batch             = []VecPhysical{Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7}
	counters, reverse = Y8, Y9
	low, middle, high = Y10, Y11, Y12 // a sum of products, as Karatsuba's method leaves it
	a, b, t           = Y13, Y14, Y15
)

var (
	reversal, firstCounters, modulus Mem
	counterSteps                     map[width]Mem
)

func main() {
	ConstraintExpr("!purego")
	reversal = Quads("reversal", 8, 0x08090A0B0C0D0E0F, 0x0001020304050607)
	firstCounters = Quads("firstCounters", 8, 0, 0, 1, 0, 2, 0, 3, 0)
	counterSteps = map[width]Mem{two: Quads("stepTwo", 8, 2, 0), four: Quads("stepFour", 8, 4, 0)}
	modulus = Quads("modulus", 8, 0xC2<<56, 0) // x⁶³ + x⁶² + x⁵⁷

	// With four equal columns, ShiftRows does nothing.
	Kernel("subWord", "func(word uint32) uint32", func() {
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
	Kernel("encryptBatch", "func(keys *[60]uint32, rounds int, counter *[16]byte, dst, src *[256]byte)", func() {
		newCipher(two).encrypt(func(int) {})
	})
	encryptAndHash("encryptAndHash256", two)
	encryptAndHash("encryptAndHash512", four)
	Generate()
}

// A width is the number of bytes of each register that are in use.
type width int

// These widths hold so many blocks.
const one, two, four width = 16, 32, 64

func (w width) of(v VecPhysical) Register {
	return map[width]Register{one: v.AsX(), two: v, four: v.AsZ()}[w]
}

// The next three have other names in AVX-512.

func (w width) move(from, to Op) {
	if w == four {
		VMOVDQU64(from, to)
	} else {
		VMOVDQU(from, to)
	}
}

func (w width) xor(from Op, into VecPhysical) {
	if w == four {
		VPXORQ(from, w.of(into), w.of(into))
	} else {
		VPXOR(from, w.of(into), w.of(into))
	}
}

func (w width) broadcast(block Mem, into VecPhysical) {
	if w == four {
		VBROADCASTI32X4(block, w.of(into))
	} else {
		VBROADCASTI128(block, into)
	}
}

// A cipher is AES in counter mode, from src to dst.
type cipher struct {
	width
	keys, lastKey, dst, src Mem
}

// newCipher keeps the counter blocks reversed, so that inc32 is an addition.
func newCipher(w width) cipher {
	c := cipher{width: w, keys: Pointer("keys"), dst: Pointer("dst"), src: Pointer("src")}
	rounds := Integer("rounds")
	SHLQ(U8(4), rounds)
	c.lastKey = c.keys.Idx(rounds, 1)
	w.move(reversal, w.of(reverse))
	w.broadcast(Pointer("counter"), counters)
	VPSHUFB(w.of(reverse), w.of(counters), w.of(counters))
	VPADDD(firstCounters, w.of(counters), w.of(counters))
	return c
}

// encrypt emits one batch, with other work after each of rounds 1 to 9.
func (c cipher) encrypt(between func(round int)) {
	blocks := batch[:batchSize/c.width]
	c.broadcast(c.keys, t)
	for _, v := range blocks {
		VPSHUFB(c.of(reverse), c.of(counters), c.of(v))
		VPADDD(counterSteps[c.width], c.of(counters), c.of(counters))
		c.xor(c.of(t), v)
	}
	for round := 1; round < 14; round++ {
		if round == 10 {
			CMPQ(c.lastKey.Index, U32(16*10))
			JE(LabelRef("last"))
		}
		c.broadcast(c.keys.Offset(16*round), t)
		for _, v := range blocks {
			VAESENC(c.of(t), c.of(v), c.of(v))
		}
		if round < 10 {
			between(round)
		}
	}
	Label("last")
	c.broadcast(c.lastKey, t)
	for i, v := range blocks {
		VAESENCLAST(c.of(t), c.of(v), c.of(v))
		c.xor(c.src.Offset(i*int(c.width)), v)
	}
	for i, v := range blocks {
		c.move(c.of(v), c.dst.Offset(i*int(c.width)))
	}
}

// folded is the distance from a power to the sum of its two halves.
const folded = 256

// multiply adds the product of register a and a power to the sum, or starts the sum with it.
func (w width) multiply(power Mem, start bool) {
	term := func(selector uint8, x Op, sum VecPhysical) {
		if start {
			VPCLMULQDQ(U8(selector), x, w.of(a), w.of(sum))
			return
		}
		VPCLMULQDQ(U8(selector), x, w.of(a), w.of(t))
		w.xor(w.of(t), sum)
	}
	w.move(power, w.of(b))
	term(0x00, w.of(b), low)
	term(0x11, w.of(b), high)
	VPSHUFD(U8(0x4E), w.of(a), w.of(b))
	w.xor(w.of(b), a)
	term(0x00, power.Offset(folded), middle)
}

// reduce divides the sum by x¹²⁸ in POLYVAL's field, 64 bits at a time. It
// leaves the result in the first block of register a, and zero in the others.
func (w width) reduce() {
	w.xor(w.of(low), middle)
	w.xor(w.of(high), middle)
	for _, step := range [][2]VecPhysical{{low, middle}, {middle, high}} {
		from, into := w.of(step[0]), step[1]
		VPCLMULQDQ(U8(0), modulus, from, w.of(t))
		VPSHUFD(U8(0x4E), from, from)
		w.xor(from, into)
		w.xor(w.of(t), into)
	}
	if w == one {
		VMOVDQA(high.AsX(), a.AsX())
		return
	}
	if w == four {
		VEXTRACTI64X4(U8(1), high.AsZ(), a)
		two.xor(a, high)
	}
	VEXTRACTI128(U8(1), high, a.AsX())
	one.xor(high.AsX(), a)
}

func fillPowers() {
	Kernel("fillPowers", "func(powers *[2][16][2]uint64)", func() {
		first := Pointer("powers")
		h, at := first.Offset(15*16), Mem{Base: GP64()}
		LEAQ(h, at.Base)
		VMOVDQU(h, a.AsX())
		Label("next")
		VMOVDQU(a.AsX(), at)
		VPSHUFD(U8(0x4E), a.AsX(), b.AsX())
		VPXOR(a.AsX(), b.AsX(), b.AsX())
		VMOVDQU(b.AsX(), at.Offset(folded))
		one.multiply(h, true)
		one.reduce()
		SUBQ(U8(16), at.Base)
		CMPQ(at.Base, first.Base)
		JAE(LabelRef("next"))
	})
}

func hashBlocks() {
	Kernel("hashBlocks", "func(powers *[2][16][2]uint64, sum *[2]uint64, data *byte, size int)", func() {
		powers, sum, data, i := Pointer("powers"), Pointer("sum"), Pointer("data"), Integer("size")
		ADDQ(i, data.Base)
		NEGQ(i) // counts up to zero, from the ends of the data and of the powers
		block := func() {
			VMOVDQU(data.Idx(i, 1), a.AsX())
			VPSHUFB(reversal, a.AsX(), a.AsX())
		}
		power := powers.Idx(i, 1).Offset(256)
		block()
		VPXOR(sum, a.AsX(), a.AsX())
		one.multiply(power, true)
		Label("next")
		ADDQ(U8(16), i)
		JZ(LabelRef("done"))
		block()
		one.multiply(power, false)
		JMP(LabelRef("next"))
		Label("done")
		one.reduce()
		VMOVDQU(a.AsX(), sum)
	})
}

// encryptAndHash has read all of a batch of hashed before it writes that batch of dst.
func encryptAndHash(name string, w width) {
	Kernel(name, "func(keys *[60]uint32, rounds int, counter *[16]byte, dst, src *byte, "+
		"powers *[2][16][2]uint64, sum *[2]uint64, hashed *byte, batches int)", func() {
		c, powers, sum, hashed, batches := newCipher(w), Pointer("powers"), Pointer("sum"), Pointer("hashed"), Integer("batches")
		VMOVDQU(sum, a.AsX())
		Label("next")
		c.encrypt(func(round int) {
			switch offset := (round - 1) * int(w); {
			case offset == 0: // register a still has the sum so far
				w.move(hashed, w.of(b))
				VPSHUFB(w.of(reverse), w.of(b), w.of(b))
				w.xor(w.of(b), a)
				w.multiply(powers, true)
			case offset < batchSize:
				w.move(hashed.Offset(offset), w.of(a))
				VPSHUFB(w.of(reverse), w.of(a), w.of(a))
				w.multiply(powers.Offset(offset), false)
			case offset == batchSize:
				w.reduce()
			}
		})
		for _, p := range []Mem{c.dst, c.src, hashed} {
			ADDQ(U32(batchSize), p.Base)
		}
		DECQ(batches)
		JNZ(LabelRef("next"))
		VMOVDQU(a.AsX(), sum)
	})
}
