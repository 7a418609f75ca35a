// This program writes the amd64 kernels of package fips204. That package's
// generic.go says what each one computes.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

//go:generate go run . -pkg fips204 -out ../avx2_amd64.s -stubs ../avx2_amd64.go

func main() {
	ConstraintExpr("!purego")
	ntt()
	inverseNTT()
	innerProduct()
	linear("addAVX2", VPADDD)
	linear("subAVX2", VPSUBD)
	reaches()
	decompose()
	differences()
	packHigh()
	unpack()
	Generate()
}

const (
	q        = 8380417
	polySize = 1024 // in bytes
)

// lanes returns the constant whose lane i holds value(i).
func lanes(value func(i int) int) (v Literal) {
	for i := range 8 {
		v[2*i], v[2*i+1] = int16(value(i)), int16(value(i)>>16)
	}
	return v
}

func constant(value int) Mem { return Table(lanes(func(int) int { return value })) }

// argument returns a register that repeats an argument.
func argument(name string) VecVirtual {
	v := YMM()
	VMOVQ(Integer(name), v.AsX())
	VPBROADCASTD(v.AsX(), v)
	return v
}

// odd copies the odd lanes into the even ones, which alone VPMULDQ reads.
func odd(from Op) VecVirtual {
	v := YMM()
	VMOVSHDUP(from, v)
	return v
}

// highHalves gathers the upper halves of the products of the even and the odd lanes.
func highHalves(evens, odds VecVirtual) VecVirtual { return Pick(VPBLENDD, 0xAA, odd(evens), odds) }

// canonical takes values from (-q, 2q) to [0, q). Without its sign, a negative number is large.
func canonical(v, modulus VecVirtual) VecVirtual {
	v = Apply(VPMINUD, v, Apply(VPADDD, v, modulus))
	return Apply(VPMINUD, v, Apply(VPSUBD, v, modulus))
}

func eachVector(body func(offset Register)) { Loop("vectors", YMMSize, polySize, body) }
