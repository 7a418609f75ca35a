package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// linearKernels emits the operations on pairs that need no carry. All primes
// share them: size is that of a pair's digits, in bytes.
func linearKernels() {
	lanewise := func(op func(...Op)) func() {
		return func() {
			eachVector(func(x, y Mem) {
				VMOVDQU(x, Y0)
				op(y, Y0, Y0)
			})
		}
	}
	pairKernel("pairAdd", "z, x, y *uint64, size int", "sets z to x + y", lanewise(VPADDD))
	pairKernel("pairSub", "z, x, y *uint64, size int", "sets z to x − y", lanewise(VPSUBD))

	pairKernel("pairMix", "z, x, y *uint64, size int, ofX, ofY *[2]int32",
		"sets the first element of z from the two of x, times the signs ofX, and the second likewise from y", func() {
			ofX, ofY := Mem{Base: Load(Param("ofX"), RAX)}, Mem{Base: Load(Param("ofY"), RBX)}
			for i, signs := range []Op{Y2, Y3} {
				VPBROADCASTD(ofX.Offset(4*i), signs)
				VPBROADCASTD(ofY.Offset(4*i), Y0)
				VPBLENDD(U8(0xf0), Y0, signs, signs)
			}
			eachVector(func(x, y Mem) {
				VMOVDQU(x, X0)
				VMOVDQU(x.Offset(vector/2), X1)
				VINSERTI128(U8(1), y, Y0, Y0)
				VINSERTI128(U8(1), y.Offset(vector/2), Y1, Y1)
				VPSIGND(Y2, Y0, Y0)
				VPSIGND(Y3, Y1, Y1)
				VPADDD(Y1, Y0, Y0)
			})
		})
}

// eachVector stores in z what body leaves in Y0, for each vector of x and y.
func eachVector(body func(x, y Mem)) {
	at := func(name string, r Register) Mem { return Mem{Base: Load(Param(name), r), Index: RCX, Scale: 1} }
	z, x, y := at("z", RDI), at("x", RSI), at("y", RDX)
	Load(Param("size"), RCX)
	Label("next")
	for i := 1; i <= block/2; i++ {
		body(x.Offset(-vector*i), y.Offset(-vector*i))
		VMOVDQU(Y0, z.Offset(-vector*i))
	}
	SUBQ(U8(vector*block/2), RCX)
	JNE(LabelRef("next"))
}
