package main

import . "github.com/hybridtls/hybridtls/internal/asm/_arm64/asm"

// smaugt keeps half of the sum in registers, while a window slides down over s.
func smaugt() {
	const n, vectors = 256, 16
	Kernel("mulAddVector", "sum f s", func() {
		sum, s := Param("sum"), ADD.Of(Param("s"), 2*n)
		Repeat(2, func() {
			part, f, window := Load(sum.At(0), vectors), Param("f"), MOVD.Of(s)
			Repeat(n, func() {
				coefficient := H.Spread(MOVHU.Of(f.At(0)))
				for j := 0; j < vectors; j += 2 {
					for k, v := range Load(window.At(16*j), 2) {
						MLA.Into(part[j+k], H, v, coefficient)
					}
				}
				ADD.Update(f, 2)
				SUB.Update(window, 2)
			})
			Write(sum, part...)
			ADD.Update(s, 16*vectors)
		})
	})
}
