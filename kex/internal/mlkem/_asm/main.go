// This program writes the amd64 kernels of package mlkem. That package's
// generic.go says what each one computes.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

//go:generate go run . -pkg mlkem -out ../avx_amd64.s -stubs ../avx_amd64.go

func main() {
	ConstraintExpr("!purego")
	ntt()
	inverseNTT()
	innerProduct()
	linear("addAVX2", VPADDW)
	linear("subAVX2", VPSUBW)
	compress()
	decompress()
	pack()
	unpack()
	binomial()
	reject()
	Generate()
}

const polySize = 512 // in bytes

// update replaces each vector of the polynomial f.
func update(f Mem, with func(v VecVirtual, offset Register) VecVirtual) {
	Loop("vectors", YMMSize, polySize, func(i Register) { VMOVDQU(with(Fetch(f.Idx(i, 1)), i), f.Idx(i, 1)) })
}
