package asm

import "fmt"

// Go's assembler lacks most vector instructions, so all that compute are written
// as a WORD, with the mnemonic beside it. A test has LLVM assemble each mnemonic.

// A V is a vector register.
type V struct{ *register }

// NewV returns a register that nothing has written yet.
func NewV() V { return V{newRegister(true)} }

// Lanes is a way to divide a vector. Its value is the size field of an instruction.
type Lanes uint32

// These are lanes of 8, 16, 32 and 64 bits.
const (
	B Lanes = iota
	H
	S
	D
)

func (l Lanes) String() string { return [...]string{"16b", "8h", "4s", "2d"}[l] }
func (l Lanes) bits() int      { return 8 << l }

// word emits code with registers in the fields Rd, Rn and Rm, and returns the
// first. The mnemonic has a %d for each.
func word(code uint32, mnemonic string, registers ...*register) V {
	emit(func() string {
		var numbers []any
		for i, r := range registers {
			code |= r.number << [...]int{0, 5, 16}[i]
			numbers = append(numbers, r.number)
		}
		return fmt.Sprintf("WORD $%#08x // ", code) + fmt.Sprintf(mnemonic, numbers...)
	}, registers...)
	return V{registers[0]}
}

// same emits an instruction whose registers all have these lanes.
func (l Lanes) same(name string, code uint32, suffix string, operands ...V) V {
	var registers []*register
	separator := " "
	for _, v := range operands {
		name, separator = name+separator+"v%d."+l.String(), ", "
		registers = append(registers, v.register)
	}
	return word(code, name+suffix, registers...)
}

// A Vector is an instruction on two vectors, lane by lane.
type Vector struct {
	name string
	code uint32
}

// Arm's manual describes these under their names.
var (
	VADD     = Vector{"add", 0x4E208400}
	VSUB     = Vector{"sub", 0x6E208400}
	VMUL     = Vector{"mul", 0x4E209C00}
	MLA      = Vector{"mla", 0x4E209400}
	MLS      = Vector{"mls", 0x6E209400}
	SQDMULH  = Vector{"sqdmulh", 0x4E20B400}
	SQRDMULH = Vector{"sqrdmulh", 0x6E20B400}
	SABD     = Vector{"sabd", 0x4E207400}
	UABD     = Vector{"uabd", 0x6E207400}
	UMAX     = Vector{"umax", 0x6E206400}
	UMIN     = Vector{"umin", 0x6E206C00}
	USHL     = Vector{"ushl", 0x6E204400}
	CMEQ     = Vector{"cmeq", 0x6E208C00}
	CMHI     = Vector{"cmhi", 0x6E203400}
	UZP1     = Vector{"uzp1", 0x4E001800}
	UZP2     = Vector{"uzp2", 0x4E005800}
	ZIP1     = Vector{"zip1", 0x4E003800}
	ZIP2     = Vector{"zip2", 0x4E007800}

	// These take only lanes B.
	VAND = Vector{"and", 0x4E201C00}
	BIC  = Vector{"bic", 0x4E601C00}
	BIT  = Vector{"bit", 0x6EA01C00}
	EOR  = Vector{"eor", 0x6E201C00}
	ORR  = Vector{"orr", 0x4EA01C00}

	// These take only lanes D. There is no fused multiply-add, on purpose.
	FADD = Vector{"fadd", 0x4E60D400}
	FSUB = Vector{"fsub", 0x4EE0D400}
	FMUL = Vector{"fmul", 0x6E60DC00}

	// RAX1 is a XOR (b rotated left by 1). It needs the SHA3 extension.
	RAX1 = Vector{"rax1", 0xCE608C00}
)

// Of returns the result of the instruction.
func (v Vector) Of(l Lanes, a, b V) V { return v.Into(NewV(), l, a, b) }

// Into leaves the result in d, which MLA, MLS and BIT also read.
func (v Vector) Into(d V, l Lanes, a, b V) V {
	code := v.code
	if code&(1<<22) == 0 { // the others have their size in their code
		code |= uint32(l) << 22
	}
	return l.same(v.name, code, "", d, a, b)
}

// Unzip returns the even and the odd lanes of a followed by b.
func (l Lanes) Unzip(a, b V) (even, odd V) { return UZP1.Of(l, a, b), UZP2.Of(l, a, b) }

// Zip undoes [Lanes.Unzip].
func (l Lanes) Zip(even, odd V) (a, b V) { return ZIP1.Of(l, even, odd), ZIP2.Of(l, even, odd) }

func immediate(n int) string { return fmt.Sprint(", #", n) }

// ShiftRight shifts signed lanes.
func (l Lanes) ShiftRight(a V, n int) V {
	return l.same("sshr", 0x4F000400|uint32(2*l.bits()-n)<<16, immediate(n), NewV(), a)
}

// RotateInto sets d, which is not a, to a rotated left.
func (l Lanes) RotateInto(d, a V, n int) V {
	if n == 1 { // more of a core's pipes can add than can shift
		VADD.Into(d, l, a, a)
	} else {
		l.same("shl", 0x4F005400|uint32(l.bits()+n)<<16, immediate(n), d, a)
	}
	return l.same("sri", 0x6F004400|uint32(l.bits()+n)<<16, immediate(l.bits()-n), d, a)
}

// Spread returns x in every lane.
func (l Lanes) Spread(x X) V {
	name := "w"
	if l == D {
		name = "x"
	}
	return word(0x4E000C00|1<<(16+l), "dup v%d."+l.String()+", "+name+"%d", NewV().register, x.register)
}

// Fill returns a constant in every lane.
func (l Lanes) Fill(value int) V { return l.Spread(Constant(uint64(value) & (1<<l.bits() - 1))) }

// Zeros returns a vector of zeros.
func Zeros() V { return word(0x6F00E400, "movi v%d.2d, #0", NewV().register) }

// Shuffle sets d to the bytes of a at the given indices.
func Shuffle(d, a, indices V) V {
	return word(0x4E000000, "tbl v%d.16b, {v%d.16b}, v%d.16b", d.register, a.register, indices.register)
}

// SwapHalves exchanges the two lanes D.
func SwapHalves(a V) V { return B.same("ext", 0x6E004000, immediate(8), NewV(), a, a) }

// SwapPairs sets d to a, with the lanes H of each lane S exchanged.
func SwapPairs(d, a V) V { return H.same("rev32", 0x6E600800, "", d, a) }

// CountOnes counts the bits of each byte.
func CountOnes(a V) V { return B.same("cnt", 0x4E205800, "", NewV(), a) }

// Low returns the first lane D.
func Low(a V) X {
	x := newX()
	scalar("FMOVD", a, x)
	return x
}

// Sum returns the sum of the lanes H, modulo 2¹⁶.
func Sum(a V) X { return Low(word(0x4E71B800, "addv h%d, v%d.8h", NewV().register, a.register)) }

// AddPairs adds the unsigned lanes S of a to the lanes D of sum, two to each.
func AddPairs(sum, a V) { word(0x6EA06800, "uadalp v%d.2d, v%d.4s", sum.register, a.register) }

// FMULByLane multiplies both floats of a by one of b's.
func FMULByLane(a, b V, lane uint32) V {
	return word(0x4FC09000|lane<<11, fmt.Sprintf("fmul v%%d.2d, v%%d.2d, v%%d.d[%d]", lane), NewV().register, a.register, b.register)
}

// A Wide holds the products of a vector's signed lanes, in lanes of twice the size.
type Wide struct {
	Narrow    Lanes
	Low, High V
}

// WideZeros returns an empty sum of products.
func (l Lanes) WideZeros() Wide { return Wide{l, Zeros(), Zeros()} }

// Widened returns the products of a and b.
func (l Lanes) Widened(a, b V) Wide {
	w := Wide{l, NewV(), NewV()}
	w.multiply("smull", 0x0E20C000, a, b)
	return w
}

// Add updates w by adding the products of a and b.
func (w Wide) Add(a, b V) { w.multiply("smlal", 0x0E208000, a, b) }

func (w Wide) multiply(name string, code uint32, a, b V) {
	const operands = "%s v%%d.%s, v%%d.%[3]s, v%%d.%[3]s"
	l, half := w.Narrow, [...]string{H: "4h", S: "2s"}[w.Narrow]
	code |= uint32(l) << 22
	word(code, fmt.Sprintf(operands, name, l+1, half), w.Low.register, a.register, b.register)
	word(code|1<<30, fmt.Sprintf(operands, name+"2", l+1, l), w.High.register, a.register, b.register)
}

// Montgomery returns w divided by a narrow lane's radix, modulo m. It takes −1/m, and spoils w.
func (w Wide) Montgomery(m, minusInverse V) V {
	w.Add(VMUL.Of(w.Narrow, UZP1.Of(w.Narrow, w.Low, w.High), minusInverse), m)
	return UZP2.Of(w.Narrow, w.Low, w.High)
}

// XAR sets d to a XOR b, with each lane D rotated right. It needs the SHA3 extension.
func XAR(d, a, b V, n int) V { return D.same("xar", 0xCE800000|uint32(n)<<10, immediate(n), d, a, b) }

// PMULL is the carry-less product of the first lanes D. It needs the AES extension.
func PMULL(a, b V) V {
	return word(0x0EE0E000, "pmull v%d.1q, v%d.1d, v%d.1d", NewV().register, a.register, b.register)
}

// PMULL2 is [PMULL] for the second lanes.
func PMULL2(a, b V) V {
	return word(0x4EE0E000, "pmull2 v%d.1q, v%d.2d, v%d.2d", NewV().register, a.register, b.register)
}

// Load returns the n vectors at m.
func Load(m Mem, n int) []V { return transfer("FLDPQ", make([]V, n), m, false) }

// Store writes vectors at m.
func Store(m Mem, vectors ...V) { transfer("FSTPQ", vectors, m, false) }

// Read is [Load], and moves p past what it loaded.
func Read(p X, n int) []V { return transfer("FLDPQ", make([]V, n), p.At(0), true) }

// Write is [Store], and moves p past what it stored.
func Write(p X, vectors ...V) { transfer("FSTPQ", vectors, p.At(0), true) }

// Literal returns a vector of 16 bytes of integers.
func Literal(values any) V { return Load(Table(values).At(0), 1)[0] }

// transfer loads or stores the vectors, two at a time.
func transfer(paired Scalar, vectors []V, m Mem, advance bool) []V {
	for i := 0; i < len(vectors); i += 2 {
		group, load := vectors[i:min(i+2, len(vectors))], paired == "FLDPQ"
		if load {
			for j := range group {
				group[j] = NewV()
			}
		}
		name, registers, at := Scalar("FMOVQ"), any(group[0]), m.Plus(16*i)
		if len(group) == 2 {
			name, registers = paired, pair{group[0], group[1]}
		}
		if advance {
			name, at = name+".P", m.Plus(16*len(group))
		}
		if load {
			scalar(name, at, registers)
		} else {
			scalar(name, registers, at)
		}
	}
	return vectors
}
