package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

// gauss emits eight ChaCha20 blocks at once. A vector holds one word of each,
// which is just the order in which Falcon reads them.
func gauss() {
	Kernel("blocksAVX2", "func(out *[512]byte, state *[16]uint32, last *[2][8]uint32)", func() {
		out, state, last := Pointer("out"), Pointer("state"), Pointer("last")
		input := func(word int) VecVirtual {
			if word >= 14 {
				return Fetch(last.Offset((word - 14) * YMMSize))
			}
			v := YMM()
			VPBROADCASTD(state.Offset(4*word), v)
			return v
		}

		// The third row waits in out between uses, to leave registers free.
		var x [16]VecVirtual
		parked := func(word int) bool { return word/4 == 2 }
		for word := range x {
			x[word] = input(word)
			if parked(word) {
				VMOVDQU(x[word], out.Offset(word*YMMSize))
			}
		}
		rotations := map[int]Mem{8: byteRotation("rotate8", 1), 16: byteRotation("rotate16", 2)}
		step := func(a, b, d VecVirtual, bits int) {
			VPADDD(b, a, a)
			VPXOR(a, d, d)
			if shuffle, ok := rotations[bits]; ok {
				VPSHUFB(shuffle, d, d)
			} else {
				VPOR(Apply(VPSLLD, d, U8(bits)), Apply(VPSRLD, d, U8(32-bits)), d)
			}
		}
		LoopTo("rounds", U8(2), U8(20), func(Register) {
			for diagonal := range 2 {
				for i := range 4 {
					word := func(row int) int { return 4*row + (i+row*diagonal)%4 }
					slot := out.Offset(word(2) * YMMSize)
					a, b, c, d := x[word(0)], x[word(1)], Fetch(slot), x[word(3)]
					step(a, b, d, 16)
					step(c, d, b, 12)
					step(a, b, d, 8)
					step(c, d, b, 7)
					VMOVDQU(c, slot)
				}
			}
		})
		for word, v := range x {
			slot := out.Offset(word * YMMSize)
			if parked(word) {
				v = Fetch(slot)
			}
			VMOVDQU(Apply(VPADDD, v, input(word)), slot)
		}
	})
}

// byteRotation returns the VPSHUFB mask that rotates each word left by whole bytes.
func byteRotation(name string, bytes int) Mem {
	mask := GLOBL(name, RODATA|NOPTR)
	for word := 0; word < YMMSize; word += 4 {
		var value uint32
		for i := range 4 {
			value |= uint32(word%16+(i+4-bytes)%4) << (8 * i)
		}
		DATA(word, U32(value))
	}
	return mask
}
