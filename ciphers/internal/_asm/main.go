// This program writes the AVX2 kernel of package lea or cham. It is XORBatch of
// package modes: each vector has one word of eight blocks, and two sets of four
// vectors take turns, so that neither waits for its own results.
package main

import (
	"flag"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

//go:generate go run . -cipher lea -pkg lea -out ../../lea/kernels_amd64.s
//go:generate go run . -cipher cham -pkg cham -out ../../cham/kernels_amd64.s

var name = flag.String("cipher", "", "lea or cham")

var (
	sets           = [2][4]VecPhysical{{Y0, Y1, Y2, Y3}, {Y4, Y5, Y6, Y7}}
	k0, k1, a, b   = Y8, Y9, Y10, Y11
	spare, oneByte = Y12, Y13
)

// rotate returns the register that has from rotated left, which is into unless by is 0.
func rotate(into, from VecPhysical, by uint8) VecPhysical {
	switch by {
	case 0:
		return from
	case 8:
		VPSHUFB(oneByte, from, into)
	default:
		VPSRLD(U8(32-by), from, spare)
		VPSLLD(U8(by), from, into)
		VPOR(spare, into, into)
	}
	return into
}

// mix is the step of which both ciphers consist. It takes word i and the next,
// rotates the second, XORs each with a key, and rotates their sum into word to.
func mix(keys Mem, i, to int, inner, outer uint8) {
	VPBROADCASTD(keys, k0)
	VPBROADCASTD(keys.Offset(4), k1)
	for _, x := range sets {
		VPXOR(k0, x[i%4], a)
		VPXOR(k1, rotate(b, x[(i+1)%4], inner), b)
		VPADDD(a, b, a)
		rotate(x[to%4], a, outer)
	}
}

// fourRounds leave each word in the register where it began. They return how many bytes of keys they took.
var fourRounds = map[string]func(keys Mem) int{
	"lea": func(keys Mem) int {
		for round := range 4 {
			for j := 2; j >= 0; j-- {
				mix(keys.Offset(24*round+8*j), round+j, round+j+1, 0, [...]uint8{9, 32 - 5, 32 - 3}[j])
			}
		}
		return 4 * 24
	},
	"cham": func(keys Mem) int {
		for round := 0; round < 4; round += 2 {
			mix(keys.Offset(8*round), round, round, 1, 8)
			mix(keys.Offset(8*round+8), round+1, round+1, 8, 1)
		}
		return 4 * 8
	},
}

// spread fills the sets with the counter blocks, in the order that [finish] undoes.
func spread(counter Mem) {
	VMOVDQU(Table(Repeat(0x0203, 0x0001, 0x0607, 0x0405, 0x0A0B, 0x0809, 0x0E0F, 0x0C0D)), a) // reverses each word
	for s, x := range sets {
		for i, v := range x {
			VPBROADCASTD(counter.Offset(4*i), v)
		}
		var steps Literal
		for lane := range 8 {
			steps[2*lane] = int16(8*s + lane%4*2 + lane/4)
		}
		VPSHUFB(a, x[3], x[3])
		VPADDD(Table(steps), x[3], x[3])
		VPSHUFB(a, x[3], x[3])
	}
}

// finish transposes each half of a set, which gives two blocks to a vector.
func finish(dst, src Mem) {
	for s, x := range sets {
		VPUNPCKLDQ(x[1], x[0], k0)
		VPUNPCKLDQ(x[3], x[2], k1)
		VPUNPCKHDQ(x[1], x[0], a)
		VPUNPCKHDQ(x[3], x[2], b)
		VPUNPCKLQDQ(k1, k0, x[0])
		VPUNPCKHQDQ(k1, k0, x[1])
		VPUNPCKLQDQ(b, a, x[2])
		VPUNPCKHQDQ(b, a, x[3])
		for i, v := range x {
			VPXOR(src.Offset((4*s+i)*YMMSize), v, v)
			VMOVDQU(v, dst.Offset((4*s+i)*YMMSize))
		}
	}
}

func main() {
	flag.Parse()
	ConstraintExpr("!purego")
	Kernel("xorBatch", "func(keys *uint32, rounds int, counter *[4]uint32, dst, src *[256]byte)", func() {
		keys, rounds := Pointer("keys"), Integer("rounds")
		spread(Pointer("counter"))
		VMOVDQU(Table(Repeat(0x0003, 0x0201, 0x0407, 0x0605, 0x080B, 0x0A09, 0x0C0F, 0x0E0D)), oneByte)
		Label("next")
		ADDQ(U8(fourRounds[*name](keys)), keys.Base)
		SUBQ(U8(4), rounds)
		JNZ(LabelRef("next"))
		finish(Pointer("dst"), Pointer("src"))
	})
	Generate()
}
