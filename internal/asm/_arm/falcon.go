package main

import . "github.com/hybridtls/hybridtls/internal/asm/_arm/asm"

const falconQ = 12289

func falconNTT() {
	for i, name := range []string{"layerVector", "inverseLayerVector"} {
		Kernel(name, "dst[] src[] roots[]", func() {
			layer{falconQ, H, i == 1}.emit(Param("dst_base"), Param("src_base"), Param("dst_len"), func() (_, _ R) {
				return Param("roots_base"), Param("roots_len")
			})
		})
	}
	Kernel("scaleVector", "dst[] src[] by", func() {
		r, p := modulo(falconQ), Param("by")
		by := factor{Read(p), Read(ADD.Of(p, 16))}
		mapVectors(Param("dst_base"), Param("src_base"), Param("dst_len"), func(v V) V { return r.canonical(r.times(v, by)) })
	})
	Kernel("montgomeryVector", "p[] b[]", func() {
		r, b := modulo(falconQ), Param("b_base")
		mapVectors(Param("p_base"), Param("p_base"), Param("p_len"), func(v V) V { return r.montgomery(Widened(v, Read(b))) })
	})
	Kernel("distanceVector", "sums a[] b[]", func() {
		q, sums, a, b := H.Fill(falconQ), []V{Zero(), Zero()}, Param("a_base"), Param("b_base")
		Loop(Param("a_len"), 8, func() {
			apart := VABD.Of(H, Read(a), Read(b))
			least := VMIN.Of(H, apart, VSUB.Of(H, q, apart))
			squares := Widened(least, least)
			AddPairs(sums[0], squares[0])
			AddPairs(sums[1], squares[1])
		})
		Write(Param("sums"), sums...)
	})
}
