// This program writes the amd64 kernels of package mlkem. That package's
// generic.go says what each one computes.
package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

//go:generate go run . -pkg mlkem -out ../avx_amd64.s -stubs ../avx_amd64.go

func main() {
	ConstraintExpr("!purego")
	keccakAVX2()
	keccakAVX512()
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

// Sizes in bytes.
const (
	ymmSize  = 32
	polySize = 512
)

// kernel emits a function whose pointers do not escape.
func kernel(name, signature string, body func()) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
	body()
	VZEROUPPER()
	RET()
}

func integer(name string) Register { return Load(Param(name), GP64()) }
func pointer(name string) Mem      { return Mem{Base: integer(name)} }

func address(symbol Mem) Mem {
	r := GP64()
	LEAQ(symbol, r)
	return Mem{Base: r}
}

// loop emits body for i = 0, step, 2·step and so on below limit.
func loop(label string, step, limit int, body func(i Register)) {
	i := GP64()
	XORQ(i, i)
	Label(label)
	body(i)
	ADDQ(U32(step), i)
	CMPQ(i, U32(limit))
	JB(LabelRef(label))
}

// update replaces each vector of the polynomial f.
func update(f Mem, with func(v VecVirtual, offset Register) VecVirtual) {
	loop("vectors", ymmSize, polySize, func(i Register) { VMOVDQU(with(load(f.Idx(i, 1)), i), f.Idx(i, 1)) })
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
	return op(func(ops ...Op) { instruction(ops[0], ops[1], ops[2]) }, a, b)
}

// pick is op for the instructions that also take a selector.
func pick(instruction func(_, _, _, _ Op), selector uint8, a, b Op) VecVirtual {
	v := YMM()
	instruction(U8(selector), b, a, v)
	return v
}

// A vector is a constant of sixteen words.
type vector [16]int16

func repeat(words ...int) (v vector) {
	for i := range v {
		v[i] = int16(words[i%len(words)])
	}
	return v
}

var tables = map[string]Mem{}

// table returns the address of constant vectors. Equal tables are stored once.
func table(vectors ...vector) Mem {
	key := fmt.Sprint(vectors)
	if _, ok := tables[key]; !ok {
		tables[key] = define(fmt.Sprint("table", len(tables)), vectors)
	}
	return tables[key]
}

func define(name string, vectors []vector) Mem {
	symbol := GLOBL(name, RODATA|NOPTR)
	for i := range 4 * len(vectors) {
		var quad uint64
		for j, word := range vectors[i/4][i%4*4:][:4] {
			quad |= uint64(uint16(word)) << (16 * j)
		}
		DATA(8*i, U64(quad))
	}
	return symbol
}

// words returns a register that repeats the given words.
func words(pattern ...int) VecVirtual { return load(table(repeat(pattern...))) }
