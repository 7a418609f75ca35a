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

// ymmSize is the size of a vector in bytes.
const ymmSize = 32

// kernel emits a function without results, whose pointers do not escape.
func kernel(name, signature string, body func()) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
	body()
	VZEROUPPER()
	RET()
}

// pointer loads a pointer argument.
func pointer(name string) Mem { return Mem{Base: Load(Param(name), GP64())} }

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

// loop emits body for i = 0, step, 2·step and so on below limit, which is positive.
func loop(label string, step, limit Op, body func(i Register)) {
	i := GP64()
	XORQ(i, i)
	Label(label)
	body(i)
	ADDQ(step, i)
	CMPQ(i, limit)
	JB(LabelRef(label))
}

func load(m Mem) VecVirtual {
	v := YMM()
	VMOVDQU(m, v)
	return v
}

// op applies an instruction to a and b, in that order, and returns the result.
func op(instruction func(...Op), a, b Op) VecVirtual {
	v := YMM()
	instruction(b, a, v)
	return v
}

// op3 is op for the instructions whose function in avo takes exactly three operands.
func op3(instruction func(_, _, _ Op), a, b Op) VecVirtual {
	v := YMM()
	instruction(b, a, v)
	return v
}
