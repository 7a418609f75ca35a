package fips204

import (
	"math/bits"
	"sync"
)

// This file defines the kernels, and a machine's own versions give exactly the same values.
// No coefficient decides a branch or an address, and none is divided.

const (
	n = 256
	q = 8380417

	qInverse = 58728449 // modulo 2³²
)

type (
	// A poly is a polynomial or its transform. Each kernel states the range of its coefficients.
	poly = [n]int32

	// A subset has one bit for each coefficient.
	subset = [n / 64]uint64

	// packed holds five blocks of SHAKE256, which is room for a polynomial of any width
	// and for a vector that reaches past its end. packedHigh is the same for 6 bits.
	packed     = [5 * rate256]byte
	packedHigh = [6*n/8 + 16]byte
)

// A factor is a public constant between -q/2 and q/2, with the even number nearest to
// value·2³²/q. It is even because NEON's only high product doubles.
type factor struct{ value, quotient int32 }

func newFactor(x int64) factor { return factor{int32((x+q/2)%q - q/2), int32((x<<31 + q/2) / q * 2)} }

// times returns a product in [0, q), give or take q·|x|/2³², for any x. Its two terms overflow alike.
func (f factor) times(x int32) int32 { return x*f.value - int32(int64(x)*int64(f.quotient)>>32)*q }

// zetas is the table of Appendix B.
var zetas = sync.OnceValue(func() *[n]factor {
	table := new([n]factor)
	for i, power := 0, int64(1); i < n; i, power = i+1, power*1753%q {
		table[bits.Reverse8(uint8(i))] = newFactor(power)
	}
	return table
})

// canonical takes x from (-q, 2q) to [0, q).
func canonical(x int32) int32 {
	x += x>>31&q - q
	return x + x>>31&q
}

// nttGeneric is Algorithm 41. It takes magnitudes below q to magnitudes below 11q.
func nttGeneric(f *poly) {
	table, m := zetas(), 0
	for length := n / 2; length >= 1; length >>= 1 {
		for start := 0; start < n; start += 2 * length {
			m++
			for j := start; j < start+length; j++ {
				t := table[m].times(f[j+length])
				f[j], f[j+length] = f[j]+t, f[j]-t
			}
		}
	}
}

// inverseNTTGeneric is Algorithm 42 times 2³², which undoes the factor of innerProduct.
// It takes magnitudes below q, so that sums stay below 256q < 2³¹, and gives values in [0, q).
func inverseNTTGeneric(f *poly) {
	table, m := zetas(), n
	for length := 1; length < n; length <<= 1 {
		for start := 0; start < n; start += 2 * length {
			m--
			for j := start; j < start+length; j++ {
				f[j], f[j+length] = f[j]+f[j+length], table[m].times(f[j+length]-f[j])
			}
		}
	}
	scale := newFactor(1 << 32 / n % q)
	for i, x := range f {
		f[i] = canonical(scale.times(x))
	}
}

// innerProductGeneric sets h to Σ f[j]∘g[j] / 2³². Its magnitudes are below q if those of the
// sum are below 256q². Our largest sum is of seven terms below 11q² and one below 121q².
func innerProductGeneric(h *poly, f, g []poly) {
	for i := range h {
		var sum int64
		for j := range f {
			sum += int64(f[j][i]) * int64(g[j][i])
		}
		h[i] = int32((sum - int64(int32(sum)*qInverse)*q) >> 32)
	}
}

// addGeneric adds g to f. The sums must lie in (-q, 2q), and are reduced to [0, q).
func addGeneric(f, g *poly) {
	for i := range f {
		f[i] = canonical(f[i] + g[i])
	}
}

// subGeneric is the same for the difference.
func subGeneric(f, g *poly) {
	for i := range f {
		f[i] = canonical(f[i] - g[i])
	}
}

// reachesGeneric reports whether ‖f‖∞ ≥ bound, for magnitudes below q. It does not show where.
func reachesGeneric(f *poly, bound int) bool {
	var signs int32
	for _, x := range f {
		x = canonical(x)
		signs |= (int32(bound) - 1 - x) & (int32(bound) - 1 - (q - x))
	}
	return signs < 0
}

// A rounding has the constants that depend on γ₂.
type rounding struct {
	gamma2     int
	reciprocal int // of 2γ₂/2⁹, times 2²⁶ and rounded up
	wrap       int // (q - 1)/2γ₂, the number of values that the high bits take
	highBits   int // the width of those
}

func newRounding(wrap int) rounding {
	alpha := (q - 1) / wrap
	return rounding{alpha / 2, 1<<26/(alpha>>9) + 1, wrap, bits.Len(uint(wrap - 1))}
}

// decomposeGeneric is Algorithm 36, for values in [0, q). The low parts have a sign.
func decomposeGeneric(high, low, f *poly, r *rounding) {
	gamma2 := int32(r.gamma2)
	for i, x := range f {
		r1 := int32(uint32(x+gamma2-1) >> 9 * uint32(r.reciprocal) >> 26)
		wraps := (int32(r.wrap) - 1 - r1) >> 31
		high[i], low[i] = r1&^wraps, x-2*gamma2*r1+wraps
	}
}

// differencesGeneric finds the coefficients in which f and g differ.
func differencesGeneric(set *subset, f, g *poly) {
	*set = subset{}
	for i := range f {
		x := uint32(f[i] ^ g[i])
		set[i>>6] |= uint64((x|-x)>>31) << (i & 63)
	}
}

// packHighGeneric is SimpleBitPack (Algorithm 16) for a width d of 4 or 6. A kernel may spoil the rest of out.
func packHighGeneric(out *packedHigh, f *poly, d int) {
	var negated poly
	for i, x := range f {
		negated[i] = -x
	}
	appendPacked(out[:0], &negated, 0, d)
}

// unpackGeneric is BitUnpack (Algorithm 19): each coefficient is top minus a number of d bits.
// A kernel takes only the even widths from 10 to 20.
func unpackGeneric(f *poly, in *packed, top, d int) {
	var pending uint32
	rest, count := in[:], 0
	for i := range f {
		for ; count < d; count += 8 {
			pending, rest = pending|uint32(rest[0])<<count, rest[1:]
		}
		f[i] = int32(top) - int32(pending&(1<<d-1))
		pending, count = pending>>d, count-d
	}
}
