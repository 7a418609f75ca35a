package main

import . "github.com/hybridtls/hybridtls/internal/asm/_arm/asm"

// Comments cite RFC 8439.

func chachaPoly() {
	Kernel("xorBatches", "dst src batches state", chacha)
	Kernel("hashBlocks", "sum r blocks[]", poly1305)
}

// A block is ChaCha20's state, with a row in each vector.
type block [4]V

// chacha computes three blocks side by side, which is as many as fit in registers.
func chacha() {
	dst, src := Param("dst"), Param("src")
	one := Read(Table([]uint32{1, 0, 0, 0}).Address())
	Loop(Param("batches"), 1, func() {
		state := Param("state")
		blocks := [3]block{{Read(state), Read(state), Read(state), Read(state)}}
		for i := 1; i < len(blocks); i++ {
			b := blocks[i-1]
			blocks[i] = block{Copy(b[0]), Copy(b[1]), Copy(b[2]), VADD.Of(S, b[3], one)}
		}
		Repeat(10, func() {
			chachaRound(blocks[:], 1)
			chachaRound(blocks[:], 3)
		})
		state = Param("state")
		for row := range 4 {
			input := Read(state)
			for _, b := range blocks {
				if VADD.Into(b[row], S, b[row], input); row == 3 {
					VADD.Into(input, S, input, one)
				}
			}
			if row == 3 {
				Write(SUB.Of(state, 16), input)
			}
		}
		for _, b := range blocks {
			for _, row := range b {
				Write(dst, xor(row, Read(src)))
			}
		}
	})
}

// chachaRound does the quarter rounds (Section 2.1) on the columns. It then turns the
// rows, so that a slant of 1 makes columns of the diagonals, and a slant of 3 undoes that.
func chachaRound(blocks []block, slant int) {
	for step, by := range []int{16, 12, 8, 7} {
		sum, term, target := 0, 1, 3
		if step%2 == 1 {
			sum, term, target = 2, 3, 1
		}
		var mixed []V
		for _, b := range blocks {
			VADD.Into(b[sum], S, b[sum], b[term])
		}
		for _, b := range blocks {
			mixed = append(mixed, VEOR.Of(B, b[target], b[sum]))
		}
		for i, b := range blocks {
			S.RotateInto(b[target], mixed[i], by)
		}
	}
	for row := 3; row > 0; row-- {
		for _, b := range blocks {
			S.Turn(b[row], row*slant%4)
		}
	}
}

// poly1305 is the loop of Section 2.5.1, for whole blocks. The sum has five words, of which the last stays below 8.
func poly1305() {
	// Clamping makes r1 to r3 multiples of 4. As 2¹³⁰ = 5, such an r at 2¹²⁸ is r + r/4
	// at 1. The factor for word i of the sum in column j is at index 3 + j − i.
	r := Pointer("r", 4).Words().Registers()
	wrapped := Held(r[1:]...).Map(func(_ int, w R) R { return ADD.Of(w, w.Right(2)) })
	factors := keep(append(wrapped, Held(r...)...)).Words()

	h, in := Pointer("sum", 5).Words().Registers(), Param("blocks_base")
	Loop(Param("blocks_len"), 16, func() {
		add := ADDS
		for i, w := range in.Int(4).Words() {
			add.Update(h[i], w())
			add = ADCS
		}
		ADC.Update(h[4], 1)
		ADD.Update(in, 16)

		// As r is below 2²⁸ in each word, a column fits in two words. The upper one starts the next column.
		d := []R{Constant(0)}
		for j := range 4 {
			d = append(d, Constant(0))
			for i := range min(4+j, 5) {
				UMLAL(d[j], d[j+1], h[i], factors[3+j-i]())
			}
		}
		top := ADD.Of(d[4], MUL.Of(h[4], factors[3]()))
		above := BIC.Of(top, 3)
		ADDS.Into(h[0], d[0], ADD.Of(above, above.Right(2)))
		for i := 1; i < 4; i++ {
			ADCS.Into(h[i], d[i], 0)
		}
		ADC.Into(h[4], AND.Of(top, 3), 0)
	})
	Pointer("sum", 5).Set(Held(h...))
}
