package main

import . "github.com/hybridtls/hybridtls/internal/asm/_arm64/asm"

// A batch is 16 blocks of LEA or CHAM. Each vector has one word of four blocks.
type batch [4][4]V

func spreadWord(m Mem) V { return S.Spread(MOVWU.Of(m)) }

// mix is the step of which both ciphers consist. It takes word i and the next,
// rotates the second, XORs each with a key, and rotates their sum into word to.
func (b *batch) mix(keys Mem, i, to, inner, outer int) {
	first, second := spreadWord(keys), spreadWord(keys.Plus(4))
	for _, x := range b {
		next := x[(i+1)%4]
		if inner != 0 {
			next = S.RotateInto(NewV(), next, inner)
		}
		S.RotateInto(x[to%4], VADD.Of(S, EOR.Of(B, x[i%4], first), EOR.Of(B, next, second)), outer)
	}
}

func lea() {
	xorBatch(24, func(b *batch, keys Mem, round int) {
		for j := 2; j >= 0; j-- {
			b.mix(keys.Plus(8*j), round+j, round+j+1, 0, [...]int{9, 32 - 5, 32 - 3}[j])
		}
	})
}

func cham() {
	rotations := [2]int{1, 8}
	xorBatch(8, func(b *batch, keys Mem, round int) {
		b.mix(keys, round, round, rotations[round%2], rotations[1-round%2])
	})
}

// xorBatch takes the size of one round's keys. After four rounds each word is in the register where it began.
func xorBatch(keySize int, round func(b *batch, keys Mem, round int)) {
	Kernel("xorBatch", "keys rounds counter dst src", func() {
		var b batch
		counter, reversal := Pointer("counter"), Literal([]uint32{0x00010203, 0x04050607, 0x08090A0B, 0x0C0D0E0F})
		count := Shuffle(NewV(), spreadWord(counter.Plus(12)), reversal)
		for s := range uint32(len(b)) {
			for i := range 3 {
				b[s][i] = spreadWord(counter.Plus(4 * i))
			}
			b[s][3] = Shuffle(NewV(), VADD.Of(S, count, Literal([]uint32{4 * s, 4*s + 1, 4*s + 2, 4*s + 3})), reversal)
		}
		keys := Param("keys")
		Loop(Param("rounds"), 4, func() {
			for i := range 4 {
				round(&b, keys.At(i*keySize), i)
			}
			ADD.Update(keys, 4*keySize)
		})
		dst, src := Param("dst"), Param("src")
		for _, x := range b {
			var blocks [4]V
			lowEven, highEven := S.Zip(x[0], x[2])
			lowOdd, highOdd := S.Zip(x[1], x[3])
			blocks[0], blocks[1] = S.Zip(lowEven, lowOdd)
			blocks[2], blocks[3] = S.Zip(highEven, highOdd)
			for i, text := range Read(src, len(blocks)) {
				blocks[i] = EOR.Of(B, blocks[i], text)
			}
			Write(dst, blocks[:]...)
		}
	})
}

// ghash works in POLYVAL's field, and divides each product by x¹²⁸ one word at a time.
func ghash() {
	Kernel("hashPMULL", "key sum data size", func() {
		key, sum, data := Load(Pointer("key"), 1)[0], Load(Pointer("sum"), 1)[0], Param("data")
		swapped, modulus := SwapHalves(key), Literal([]uint64{0xC2 << 56, 0})
		reversal := Literal([]uint64{0x08090A0B0C0D0E0F, 0x0001020304050607})
		fold := func(v V) V { return EOR.Of(B, SwapHalves(v), PMULL(v, modulus)) }
		Loop(Param("size"), 16, func() {
			x := EOR.Of(B, sum, Shuffle(NewV(), Read(data, 1)[0], reversal))
			middle := EOR.Of(B, PMULL(x, swapped), PMULL2(x, swapped))
			EOR.Into(sum, B, PMULL2(x, key), fold(EOR.Of(B, middle, fold(PMULL(x, key)))))
		})
		Store(Pointer("sum"), sum)
	})
}
