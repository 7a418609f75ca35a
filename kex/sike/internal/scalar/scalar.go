// Package scalar is constant-time arithmetic modulo 2^e2 and 3^e3, the orders of
// SIKE's two torsion groups.
package scalar

import "math/bits"

const limbs = 6

// An Int is an integer below 2³⁸⁴, as limbs from the lowest.
type Int [limbs]uint64

// FromBytes reads a little-endian integer of up to 48 bytes.
func FromBytes(b []byte) (x Int) {
	for i, v := range b {
		x[i/8] |= uint64(v) << (i % 8 * 8)
	}
	return x
}

// Append appends the lowest size bytes of x, little-endian.
func (x Int) Append(b []byte, size int) []byte {
	for i := range size {
		b = append(b, byte(x[i/8]>>(i%8*8)))
	}
	return b
}

// Bit returns bit i of x.
func (x *Int) Bit(i int) uint64 { return x[i/64] >> (i % 64) & 1 }

// Low returns x mod 2^n.
func (x Int) Low(n int) Int {
	for i := range x {
		x[i] &= 1<<max(n-64*i, 0) - 1
	}
	return x
}

// Half returns x/2, rounded down.
func (x Int) Half() Int {
	var above uint64
	for i := limbs - 1; i >= 0; i-- {
		x[i], above = x[i]>>1|above<<63, x[i]
	}
	return x
}

// MulAdd returns x·k + c, modulo 2³⁸⁴.
func (x Int) MulAdd(k, c uint64) Int {
	z := Int{c}
	addRow(z[:], &x, k)
	return z
}

// addRow adds k times the low limbs of x to z, and returns the carry.
func addRow(z []uint64, x *Int, k uint64) (carry uint64) {
	for i := range z {
		high, low := bits.Mul64(x[i], k)
		low, c1 := bits.Add64(low, carry, 0)
		low, c2 := bits.Add64(low, z[i], 0)
		z[i], carry = low, high+c1+c2
	}
	return carry
}

func sub(x, y Int) (z Int, borrow uint64) {
	for i := range z {
		z[i], borrow = bits.Sub64(x[i], y[i], borrow)
	}
	return z, borrow
}

// A Ring is the integers modulo a power of 2 or 3. Its methods take and return
// reduced values.
type Ring struct {
	Prime, Exponent int
	Bits            int // the length of the largest element

	modulus Int
	rr      Int    // 2⁷⁶⁸ mod 3^e, for Montgomery multiplication
	inverse uint64 // −1/3^e mod 2⁶⁴
}

// NewRing returns the ring modulo prime^exponent, which must be below 2³⁸³.
func NewRing(prime, exponent int) *Ring {
	r := &Ring{Prime: prime, Exponent: exponent, modulus: Int{1}}
	for range exponent {
		r.modulus = r.modulus.MulAdd(uint64(prime), 0)
	}
	for largest := r.Neg(Int{1}); largest != (Int{}); largest = largest.Half() {
		r.Bits++
	}
	if prime == 3 {
		r.rr, r.inverse = Int{1}, 1
		for range 2 * 64 * limbs {
			r.rr = r.Add(r.rr, r.rr)
		}
		for range 6 {
			r.inverse *= 2 + r.inverse*r.modulus[0]
		}
	}
	return r
}

// Size returns the length of an encoded element.
func (r *Ring) Size() int { return (r.Bits + 7) / 8 }

// Contains reports whether x is reduced.
func (r *Ring) Contains(x Int) bool {
	_, borrow := sub(x, r.modulus)
	return borrow == 1
}

// IsUnitVarTime reports whether x has an inverse.
func (r *Ring) IsUnitVarTime(x Int) bool {
	var rest uint64
	for i := limbs - 1; i >= 0; i-- {
		rest = bits.Rem64(rest, x[i], uint64(r.Prime))
	}
	return rest != 0
}

// Add returns x + y.
func (r *Ring) Add(x, y Int) Int {
	addRow(x[:], &y, 1)
	return r.Sub(x, r.modulus)
}

// Sub returns x − y.
func (r *Ring) Sub(x, y Int) Int {
	z, borrow := sub(x, y)
	addRow(z[:], &r.modulus, borrow)
	return z
}

// Neg returns −x.
func (r *Ring) Neg(x Int) Int { return r.Sub(Int{}, x) }

// Mul returns x·y.
func (r *Ring) Mul(x, y Int) Int {
	if r.Prime == 3 {
		return r.montgomery(r.montgomery(x, y), r.rr)
	}
	var z Int
	for i, k := range y {
		addRow(z[i:], &x, k)
	}
	return z.Low(r.Bits)
}

// montgomery returns x·y/2³⁸⁴. The spare top bit keeps the carries in one limb.
func (r *Ring) montgomery(x, y Int) Int {
	var t [2 * limbs]uint64
	for i, k := range y {
		row := t[i : i+limbs]
		carry := addRow(row, &x, k)
		t[i+limbs] = carry + addRow(row, &r.modulus, row[0]*r.inverse)
	}
	return r.Sub(Int(t[limbs:]), r.modulus)
}

// Inverse returns 1/x for a unit x.
func (r *Ring) Inverse(x Int) Int {
	// A unit is its own inverse modulo 2 and 3, and each step of Newton's
	// method doubles the number of correct digits.
	z := x
	for digits := 1; digits < r.Exponent; digits *= 2 {
		z = r.Mul(z, r.Sub(Int{2}, r.Mul(x, z)))
	}
	return z
}
