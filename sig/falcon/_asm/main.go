// Command _asm generates the AVX2 kernels of the package that -pkg names.
package main

import (
	"flag"
	"log"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

//go:generate go run . -pkg fft -out ../internal/fft/avx2_amd64.s
//go:generate go run . -pkg gauss -out ../internal/gauss/avx2_amd64.s -stubs ../internal/gauss/avx2_amd64.go
//go:generate go run . -pkg modq -out ../internal/modq/avx2_amd64.s
//go:generate go run . -pkg ntru -out ../internal/ntru/avx2_amd64.s -stubs ../internal/ntru/avx2_amd64.go

func main() {
	flag.Parse()
	ConstraintExpr("!purego")
	switch pkg := flag.Lookup("pkg").Value.String(); pkg {
	case "fft":
		fft()
	case "gauss":
		gauss()
	case "modq":
		modq()
	case "ntru":
		ntru()
	default:
		log.Fatalf("no kernels for package %q", pkg)
	}
	Generate()
}

// base loads the address of a slice argument.
func base(name string) Mem { return Mem{Base: Load(Param(name).Base(), GP64())} }

// size loads the length of a slice argument, times 2^shift.
func size(name string, shift uint8) Register {
	n := Load(Param(name).Len(), GP64())
	SHLQ(U8(shift), n)
	return n
}

// plus returns the address m + offset, in a register of its own.
func plus(m Mem, offset Register) Mem {
	sum := GP64()
	LEAQ(m.Idx(offset, 1), sum)
	return Mem{Base: sum}
}
