package asm

import (
	"fmt"
	"log"
	"math/bits"
	"slices"
)

// An R is a general register.
type R struct{ *register }

var stackPointer = R{}

func newR() R { return R{&register{bank: general}} }

func (r R) number() int {
	if r == stackPointer {
		return 13
	}
	return r.bit - 32
}

func (r R) String() string     { return fmt.Sprint("R", r.number()) }
func (r R) in(shift int) field { return field{r, func() int { return r.number() << shift }} }

// A decorated register is an address or a shifted operand.
type decorated struct {
	R
	before, after string
}

func (d decorated) String() string { return d.before + d.R.String() + d.after }

// At is the address that is offset bytes after r.
func (r R) At(offset int) any {
	if offset >= 4096 {
		log.Fatalf("an offset of %d does not fit in an instruction", offset)
	}
	return decorated{r, fmt.Sprint(offset, "("), ")"}
}

// Left is r shifted left, as the last operand of an [Op].
func (r R) Left(n int) any { return decorated{r, "", fmt.Sprint("<<", n)} }

// Right is r shifted right, without its sign.
func (r R) Right(n int) any { return decorated{r, "", fmt.Sprint(">>", n)} }

// Load returns the word at an address, or a copy of an operand.
func Load(from any) R {
	r := newR()
	emit("MOVW %v, %v", from, r)
	return r
}

// Store writes r at an address.
func Store(at any, r R) { emit("MOVW %v, %v", r, at) }

// StoreHalf writes the low 16 bits of r.
func StoreHalf(at any, r R) { emit("MOVH %v, %v", r, at) }

// Constant returns a register that holds value.
func Constant(value int) R { return Load(fmt.Sprint("$", value)) }

// Param loads a word of the kernel's arguments. Those of a slice p are p_base and
// p_len, and the low word of a long x is x_lo.
func Param(name string) R { return Load(param(name)) }

// Return sets the kernel's result, which is the parameter "ret".
func Return(r R) { Store(param("ret"), r) }

func param(name string) string {
	if !slices.Contains(params, name) {
		log.Fatalf("there is no parameter %s", name)
	}
	return fmt.Sprintf("%s+%d(FP)", name, 4*slices.Index(params, name))
}

// An Op is an instruction on a register and a second operand, which may also be shifted or an integer.
type Op string

// Those whose names end in S set the flags. After a borrow, the carry flag is clear.
const (
	ADC  Op = "ADC"
	ADCS Op = "ADC.S"
	ADD  Op = "ADD"
	ADDS Op = "ADD.S"
	AND  Op = "AND"
	BIC  Op = "BIC"
	EOR  Op = "EOR"
	MUL  Op = "MUL" // takes only registers
	ORR  Op = "ORR"
	RSB  Op = "RSB"
	SBC  Op = "SBC"
	SBCS Op = "SBC.S"
	SLL  Op = "SLL"
	SRL  Op = "SRL"
	SUB  Op = "SUB"
	SUBS Op = "SUB.S"
)

// Of returns the result of the instruction.
func (op Op) Of(x R, y any) R { return op.Into(newR(), x, y) }

// Update leaves the result in x.
func (op Op) Update(x R, y any) { op.Into(x, x, y) }

// Into leaves the result in z.
func (op Op) Into(z, x R, y any) R {
	if n, ok := y.(int); ok && isImmediate(n) {
		y = fmt.Sprint("$", n)
	} else if ok {
		y = Constant(n)
	}
	emit(string(op)+" %v, %v, %v", y, x, z)
	return z
}

// isImmediate reports whether n is a byte, rotated by an even count.
func isImmediate(n int) bool {
	for by := 0; by < 32; by += 2 {
		if bits.RotateLeft32(uint32(n), by) < 256 {
			return true
		}
	}
	return false
}

// Carry returns the carry flag.
func Carry() R { return ADC.Of(Constant(0), 0) }

// Borrow returns 1 if the last subtraction borrowed, and else 0.
func Borrow() R { return EOR.Of(Carry(), 1) }

// UMAAL updates the two words low and high to x·y + low + high, which cannot overflow.
func UMAAL(low, high, x, y R) {
	word(0xE0400090, "umaal %v, %v, %v, %v", low.in(12), high.in(16), x.in(0), y.in(8))
}

// UMLAL adds x·y to the number whose words are low and high.
func UMLAL(low, high, x, y R) { emit("MULALU %v, %v, (%v, %v)", x, y, high, low) }
