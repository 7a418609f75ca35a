// Package avo has what the programs that write the amd64 kernels share.
package avo

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// YMMSize is the size of a vector in bytes.
const YMMSize = 32

// Kernel emits a function whose pointers do not escape.
func Kernel(name, signature string, body func()) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
	body()
	VZEROUPPER()
	RET()
}

func Integer(name string) Register { return Load(Param(name), GP64()) }
func Pointer(name string) Mem      { return Mem{Base: Integer(name)} }

func Address(symbol Mem) Mem {
	r := GP64()
	LEAQ(symbol, r)
	return Mem{Base: r}
}

// Loop emits body for i = 0, step, 2·step and so on below limit.
func Loop(label string, step, limit int, body func(i Register)) {
	LoopTo(label, U32(step), U32(limit), body)
}

// LoopTo is Loop for any operands. The limit must be positive.
func LoopTo(label string, step, limit Op, body func(i Register)) {
	i := GP64()
	XORQ(i, i)
	Label(label)
	body(i)
	ADDQ(step, i)
	CMPQ(i, limit)
	JB(LabelRef(label))
}

func Fetch(m Mem) VecVirtual {
	v := YMM()
	VMOVDQU(m, v)
	return v
}

// Apply applies an instruction to a and b, in that order, and returns the result.
func Apply(instruction func(...Op), a, b Op) VecVirtual {
	v := YMM()
	instruction(b, a, v)
	return v
}

// Apply3 is Apply for the instructions whose function in avo takes exactly three operands.
func Apply3(instruction func(_, _, _ Op), a, b Op) VecVirtual {
	return Apply(func(ops ...Op) { instruction(ops[0], ops[1], ops[2]) }, a, b)
}

// Pick is Apply for the instructions that also take a selector.
func Pick(instruction func(_, _, _, _ Op), selector uint8, a, b Op) VecVirtual {
	v := YMM()
	instruction(U8(selector), b, a, v)
	return v
}

// A Literal is a vector of sixteen words.
type Literal [16]int16

func Repeat(words ...int) (v Literal) {
	for i := range v {
		v[i] = int16(words[i%len(words)])
	}
	return v
}

var tables = map[string]Mem{}

// Table returns the address of constant vectors. Equal tables are stored once.
func Table(vectors ...Literal) Mem {
	key := fmt.Sprint(vectors)
	if _, ok := tables[key]; !ok {
		tables[key] = Define(fmt.Sprint("table", len(tables)), vectors)
	}
	return tables[key]
}

func Define(name string, vectors []Literal) Mem {
	quads := make([]uint64, 4*len(vectors))
	for i := range 16 * len(vectors) {
		quads[i/4] |= uint64(uint16(vectors[i/16][i%16])) << (i % 4 * 16)
	}
	return Quads(name, len(quads), quads...)
}

// Quads defines a constant of n words of 64 bits, which repeat the pattern.
func Quads(name string, n int, pattern ...uint64) Mem {
	symbol := GLOBL(name, RODATA|NOPTR)
	for i := range n {
		DATA(8*i, U64(pattern[i%len(pattern)]))
	}
	return symbol
}

// Words returns a register that repeats the given words.
func Words(pattern ...int) VecVirtual { return Fetch(Table(Repeat(pattern...))) }
