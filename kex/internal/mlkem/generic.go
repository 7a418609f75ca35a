package mlkem

import (
	"math/bits"
	"sync"
)

// This file defines the kernels. A machine's own versions give the same values,
// except that those of the transforms and the product need only agree modulo q.
// No coefficient is divided, since the time of a division can depend on its operands.

const (
	n = 256
	q = 3329
)

// A poly is an element of R_q or of T_q, in the specification's order. Its
// coefficients lie within ±q. It is canonical if they lie in [0, q).
type poly = [n]int16

// packed has room for the longest encoding of a poly, and for a vector past its end.
type packed = [384 + 16]byte

// quotient returns ⌊x/q⌋ for x below 2²⁶.
func quotient(x uint32) uint32 { return uint32(uint64(x) * (1<<38/q + 1) >> 38) }

// mod returns the canonical residue of x, |x| < 2q².
func mod(x int32) int16 {
	positive := uint32(x + 2*q*q)
	return int16(positive - quotient(positive)*q)
}

func mul(a, b int16) int16 { return mod(int32(a) * int32(b)) }

// zetas returns ζ^BitRev7(i) at index i (Appendix A).
var zetas = sync.OnceValue(func() *[128]int16 {
	table, power := new([128]int16), int16(1)
	for i := range uint8(128) {
		table[bits.Reverse8(i)>>1], power = power, mul(power, 17)
	}
	return table
})

// nttGeneric is NTT (Algorithm 9).
func nttGeneric(f *poly) {
	zeta := zetas()[1:]
	for length := 128; length >= 2; length >>= 1 {
		for start := 0; start < n; start, zeta = start+2*length, zeta[1:] {
			for j := start; j < start+length; j++ {
				t := mul(zeta[0], f[j+length])
				f[j], f[j+length] = mod(int32(f[j]+t)), mod(int32(f[j]-t))
			}
		}
	}
}

// inverseNTTGeneric is NTT⁻¹ (Algorithm 10).
func inverseNTTGeneric(f *poly) {
	zeta, i := zetas(), 127
	for length := 2; length <= 128; length <<= 1 {
		for start := 0; start < n; start, i = start+2*length, i-1 {
			for j := start; j < start+length; j++ {
				f[j], f[j+length] = mod(int32(f[j]+f[j+length])), mul(zeta[i], mod(int32(f[j+length]-f[j])))
			}
		}
	}
	for j := range f {
		f[j] = mul(f[j], 3303)
	}
}

// innerProductGeneric sets h to the sum of MultiplyNTTs(f[i], g[i]) (Algorithms 11 and 12).
func innerProductGeneric(h *poly, f, g []poly) {
	for j := 0; j < n; j += 2 {
		gamma := zetas()[64+j>>2] * int16(1-j&2)
		var even, odd int32
		for i := range f {
			a, b := f[i][j:], g[i][j:]
			even += int32(mul(a[0], b[0]) + mul(mul(a[1], b[1]), gamma))
			odd += int32(mul(a[0], b[1]) + mul(a[1], b[0]))
		}
		h[j], h[j+1] = mod(even), mod(odd)
	}
}

// addGeneric adds g to f, and makes it canonical. It takes any coefficients of 12 bits.
func addGeneric(f, g *poly) {
	for i := range f {
		f[i] = mod(int32(f[i] + g[i]))
	}
}

// subGeneric subtracts g from f, and makes it canonical.
func subGeneric(f, g *poly) {
	for i := range f {
		f[i] = mod(int32(f[i] - g[i]))
	}
}

// compressGeneric applies Compress_d (Equation 4.7) to a canonical f.
func compressGeneric(f *poly, d int) {
	for i, x := range f {
		f[i] = int16(quotient(uint32(x)<<d+q>>1) & (1<<d - 1))
	}
}

// decompressGeneric applies Decompress_d (Equation 4.8).
func decompressGeneric(f *poly, d int) {
	for i, y := range f {
		f[i] = int16((int32(y)*q + 1<<(d-1)) >> d)
	}
}

// packGeneric is ByteEncode_d (Algorithm 5). Only the first 32d bytes of out are defined.
func packGeneric(out *packed, f *poly, d int) {
	clear(out[:])
	for i, x := range f {
		b, shifted := out[i*d>>3:], uint32(x)<<(i*d&7)
		b[0], b[1], b[2] = b[0]|byte(shifted), byte(shifted>>8), byte(shifted>>16)
	}
}

// unpackGeneric is ByteDecode_d (Algorithm 6), without the reduction for d = 12.
func unpackGeneric(f *poly, in *packed, d int) {
	for i := range f {
		b := in[i*d>>3:]
		f[i] = int16((uint32(b[0]) | uint32(b[1])<<8 | uint32(b[2])<<16) >> (i * d & 7) & (1<<d - 1))
	}
}

// binomialGeneric turns coefficients of 2η random bits into those of SamplePolyCBD_η (Algorithm 8).
func binomialGeneric(f *poly, eta int) {
	for i, x := range f {
		f[i] = 0
		for j := range eta {
			f[i] += x>>j&1 - x>>(eta+j)&1
		}
	}
}

// rejectGenericVarTime is the loop of SampleNTT (Algorithm 7) for one block of
// SHAKE128. It returns how many coefficients it wrote, and may spoil the rest of out.
func rejectGenericVarTime(out *[perBlock]int16, in *block) int {
	kept := out[:0]
	for c := in[:rate128]; len(c) > 0; c = c[3:] {
		for _, d := range [2]int16{int16(c[0]) | int16(c[1]&15)<<8, int16(c[1]>>4) | int16(c[2])<<4} {
			if d < q {
				kept = append(kept, d)
			}
		}
	}
	return len(kept)
}
