package asm

import (
	"fmt"
	"log"
	"slices"
	"strings"
)

// An X is a general register.
type X struct {
	*register
	fixed string // its name, if it is not allocated
}

// Zero reads as zero, and discards what is written to it.
var Zero = X{fixed: "ZR"}

var stackPointer = X{fixed: "RSP"}

func newX() X { return X{register: newRegister(false)} }

func (x X) String() string {
	if x.register == nil {
		return x.fixed
	}
	return fmt.Sprint("R", x.number)
}

// A Mem is an address.
type Mem struct {
	Base   X
	Offset int
}

// At returns the address that is offset bytes after x.
func (x X) At(offset int) Mem { return Mem{x, offset} }

// Plus returns the address that is offset bytes after m.
func (m Mem) Plus(offset int) Mem { return Mem{m.Base, m.Offset + offset} }

// Address returns m in a new register.
func (m Mem) Address() X { return ADD.Of(m.Base, m.Offset) }

// A pair is the two registers of a load or a store.
type pair [2]any

// operand returns how Go's assembler writes an operand, and the registers in it.
func operand(value any) (text func() string, registers []*register) {
	switch v := value.(type) {
	case X:
		if v.register != nil {
			registers = append(registers, v.register)
		}
		return v.String, registers
	case V:
		return func() string { return fmt.Sprint("F", v.number) }, []*register{v.register}
	case Mem:
		base, registers := operand(v.Base)
		return func() string { return fmt.Sprintf("%d(%s)", v.Offset, base()) }, registers
	case pair:
		first, registers := operand(v[0])
		second, more := operand(v[1])
		return func() string { return "(" + first() + ", " + second() + ")" }, append(registers, more...)
	case string:
		return func() string { return v }, nil
	case uint64:
		return func() string { return fmt.Sprintf("$%#x", v) }, nil
	}
	return func() string { return fmt.Sprint("$", value.(int)) }, nil
}

// scalar emits an instruction that Go's assembler knows, with operands in its order.
func scalar(name Scalar, operands ...any) {
	var texts []func() string
	var registers []*register
	for _, value := range operands {
		text, named := operand(value)
		texts, registers = append(texts, text), append(registers, named...)
	}
	emit(func() string {
		var list []string
		for _, text := range texts {
			list = append(list, text())
		}
		return string(name) + " " + strings.Join(list, ", ")
	}, registers...)
}

// A Scalar is an instruction on general registers. Its operands are registers and
// integers, in the order of Arm's manual.
type Scalar string

// The instructions whose names end in S set the flags.
const (
	ADC   Scalar = "ADC"
	ADCS  Scalar = "ADCS"
	ADD   Scalar = "ADD"
	ADDS  Scalar = "ADDS"
	AND   Scalar = "AND"
	EXTR  Scalar = "EXTR"
	LSL   Scalar = "LSL"
	LSR   Scalar = "LSR"
	MOVD  Scalar = "MOVD"
	MOVHU Scalar = "MOVHU"
	MOVWU Scalar = "MOVWU"
	MUL   Scalar = "MUL"
	NEG   Scalar = "NEG"
	SBC   Scalar = "SBC"
	SBCS  Scalar = "SBCS"
	SUB   Scalar = "SUB"
	SUBS  Scalar = "SUBS"
	UMULH Scalar = "UMULH"
)

// Of returns the result of the instruction.
func (s Scalar) Of(operands ...any) X {
	result := newX()
	s.into(result, operands...)
	return result
}

// Update applies the instruction to x and y, and leaves the result in x.
func (s Scalar) Update(x X, y any) { s.into(x, x, y) }

func (s Scalar) into(result X, operands ...any) {
	slices.Reverse(operands)
	scalar(s, append(operands, result)...)
}

// Constant returns a register that holds value.
func Constant(value uint64) X { return MOVD.Of(value) }

// Compare sets the flags by x − y.
func Compare(x X, y any) { scalar("CMP", y, x) }

// Select returns x if the flags meet a condition such as "NE", or else y.
func Select(condition string, x, y X) X {
	result := newX()
	scalar("CSEL", condition, x, y, result)
	return result
}

func param(name string) string {
	offset, ok := current.params[name]
	if !ok {
		log.Fatalf("there is no parameter %s", name)
	}
	return fmt.Sprintf("%s+%d(FP)", name, offset)
}

// Param loads a word of the kernel's arguments. Those of a slice p are p_base and p_len.
func Param(name string) X { return MOVD.Of(param(name)) }

// Pointer is the address that a parameter holds.
func Pointer(name string) Mem { return Param(name).At(0) }

// Return sets the kernel's result.
func Return(x X) { scalar(MOVD, x, param("ret")) }
