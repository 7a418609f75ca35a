package asm

import "fmt"

// A V is a NEON register of 128 or 64 bits, or one half of the former.
type V struct {
	*register
	half int // 1 for the low half, and 2 for the high
}

// NewQ returns a register of 128 bits that nothing has written yet.
func NewQ() V { return V{register: &register{bank: quads}} }

// NewD returns one of 64 bits.
func NewD() V { return V{register: &register{bank: doubles}} }

// Half returns the low half of v for 0, and the high half for 1.
func (v V) Half(i int) V { return V{v.register, 1 + i} }

func (v V) isQuad() bool { return v.bank == quads && v.half == 0 }
func (v V) number() int  { return v.bit + v.half/2 }

func (v V) String() string {
	if v.isQuad() {
		return fmt.Sprint("q", v.bit/2)
	}
	return fmt.Sprint("d", v.number())
}

// another returns a new register of v's size.
func (v V) another() V {
	if v.isQuad() {
		return NewQ()
	}
	return NewD()
}

// ifQuad returns the bits that make an instruction work on 128 bits, if v has as many.
func (v V) ifQuad(bits, otherwise uint32) uint32 {
	if v.isQuad() {
		return bits
	}
	return otherwise
}

// These are the fields Vd, Vn and Vm. Each has four bits in one place, and the fifth in another.
func (v V) d() field { return v.in(12, 22) }
func (v V) n() field { return v.in(16, 7) }
func (v V) m() field { return v.in(0, 5) }

func (v V) in(low, high int) field {
	return field{v, func() int { return v.number()&15<<low | v.number()>>4<<high }}
}

// Lanes is a way to divide a vector. Its value is the size field of an instruction.
type Lanes uint32

// These are lanes of 8, 16, 32 and 64 bits.
const (
	B Lanes = iota
	H
	S
	D
)

func (l Lanes) bits() int { return 8 << l }

// A Vector is an instruction on two vectors, lane by lane.
type Vector struct {
	name string
	code uint32
}

// Arm's manual describes these under their names.
var (
	VADD     = Vector{"vadd.i", 0xF2000800}
	VSUB     = Vector{"vsub.i", 0xF3000800}
	VMUL     = Vector{"vmul.i", 0xF2000910}
	VMLS     = Vector{"vmls.i", 0xF3000900}
	VQRDMULH = Vector{"vqrdmulh.s", 0xF3000B00}
	VABD     = Vector{"vabd.u", 0xF3000700}
	VMIN     = Vector{"vmin.u", 0xF3000610}

	// These take only lanes B.
	VAND = Vector{"vand.", 0xF2000110}
	VBIC = Vector{"vbic.", 0xF2100110}
	VEOR = Vector{"veor.", 0xF3000110}
	VORR = Vector{"vorr.", 0xF2200110}
)

// Of returns the result of the instruction.
func (v Vector) Of(l Lanes, a, b V) V { return v.Into(a.another(), l, a, b) }

// Into leaves the result in d, which VMLS also reads.
func (v Vector) Into(d V, l Lanes, a, b V) V {
	word(v.code|uint32(l)<<20|d.ifQuad(1<<6, 0), fmt.Sprint(v.name, l.bits())+" %v, %v, %v", d.d(), a.n(), b.m())
	return d
}

// Copy returns v in a new register.
func Copy(v V) V { return VORR.Of(B, v, v) }

// Shift moves each lane left by the lowest byte of its count, or right if that is negative.
func (l Lanes) Shift(a, counts V) V { return l.ShiftInto(a.another(), a, counts) }

// ShiftInto leaves the result in d.
func (l Lanes) ShiftInto(d, a, counts V) V {
	word(0xF3000400|uint32(l)<<20|d.ifQuad(1<<6, 0), fmt.Sprint("vshl.u", l.bits())+" %v, %v, %v", d.d(), a.m(), counts.n())
	return d
}

// RotateInto sets d, which is not a, to a rotated left.
func (l Lanes) RotateInto(d, a V, n int) V {
	if l == S && n == 16 {
		return H.unary("vrev32.", 0xF3B00080, d, a)
	}
	count := uint32(l.bits() + n) // the same field means n to the left, and the rest to the right
	rest := count&63<<16 | count>>6<<7 | d.ifQuad(1<<6, 0)
	word(0xF2800510|rest, fmt.Sprintf("vshl.i%d %%v, %%v, #%d", l.bits(), n), d.d(), a.m())
	word(0xF3800410|rest, fmt.Sprintf("vsri.%d %%v, %%v, #%d", l.bits(), l.bits()-n), d.d(), a.m())
	return d
}

// Turn updates v, so that it starts with the given lane and wraps around.
func (l Lanes) Turn(v V, lane int) {
	word(0xF2B00040|uint32(lane<<l)<<8, fmt.Sprintf("vext.8 %%v, %%v, %%v, #%d", lane<<l), v.d(), v.n(), v.m())
}

func (l Lanes) unary(name string, code uint32, d, a V) V {
	word(code|uint32(l)<<18|d.ifQuad(1<<6, 0), fmt.Sprint(name, l.bits())+" %v, %v", d.d(), a.m())
	return d
}

// Unzip updates a to the even lanes of a followed by b, and b to the odd ones. It returns both.
func (l Lanes) Unzip(a, b V) (even, odd V) { return l.unary("vuzp.", 0xF3B20100, a, b), b }

// Zip undoes [Lanes.Unzip].
func (l Lanes) Zip(even, odd V) (a, b V) { return l.unary("vzip.", 0xF3B20180, even, odd), odd }

// CountOnes counts the bits of each byte.
func CountOnes(a V) V { return B.unary("vcnt.", 0xF3B00500, NewQ(), a) }

// AddPairs adds the unsigned lanes S of a to the lanes D of sum, two to each.
func AddPairs(sum, a V) { S.unary("vpadal.u", 0xF3B00680, sum, a) }

// Spread returns r in every lane H or S.
func (l Lanes) Spread(r R) V {
	v := NewQ()
	word(0xEEA00B10|uint32(l&H)<<5, fmt.Sprint("vdup.", l.bits())+" %v, %v", v.n(), r.in(12))
	return v
}

// Fill returns a constant in every lane H or S.
func (l Lanes) Fill(value int) V { return l.Spread(Constant(value)) }

// Zero returns a vector of zeros.
func Zero() V {
	v := NewQ()
	word(0xF2800050, "vmov.i32 %v, #0", v.d())
	return v
}

// A Wide is eight lanes of 32 bits.
type Wide [2]V

// Widened returns the products of the signed lanes H of a and b.
func Widened(a, b V) Wide { return Wide{NewQ(), NewQ()}.long("vmull", 0xF2900C00, a, b) }

// Add updates w by adding such products.
func (w Wide) Add(a, b V) { w.long("vmlal", 0xF2900800, a, b) }

func (w Wide) long(name string, code uint32, a, b V) Wide {
	for i, half := range w {
		word(code, name+".s16 %v, %v, %v", half.d(), a.Half(i).n(), b.Half(i).m())
	}
	return w
}

// Narrowed returns the low 16 bits of each lane.
func (w Wide) Narrowed() V {
	v := NewQ()
	for i, half := range w {
		word(0xF3B60200, "vmovn.i32 %v, %v", v.Half(i).d(), half.m())
	}
	return v
}

// ReadInto loads v from p, which need not be aligned, and moves p past it.
func ReadInto(v V, p R) V { return transfer("vld1", 0xF4200000, v, p) }

// Read loads 128 bits in that way.
func Read(p R) V { return ReadInto(NewQ(), p) }

// Write stores vectors at p, and moves p past them.
func Write(p R, vectors ...V) {
	for _, v := range vectors {
		transfer("vst1", 0xF4000000, v, p)
	}
}

func transfer(name string, code uint32, v V, p R) V {
	word(code|v.ifQuad(0xA0D, 0x70D), name+".8 {%v}, [%v]!", v.d(), p.in(16))
	return v
}
