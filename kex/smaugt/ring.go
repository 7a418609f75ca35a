package smaugt

const (
	n       = 256
	maxRank = 4
	maxLogQ = 11
)

// A poly is a polynomial modulo x²⁵⁶ + 1. Every modulus is a power of two, so sums
// may wrap, and only the low maxLogQ bits of a coefficient count.
type poly [n]uint16

// A ternary is a polynomial s with the coefficients −1, 0 and 1, as −s followed
// by s. The n values that begin at n − i are then those of s·xⁱ.
type ternary [2 * n]uint16

func (s *ternary) set(t int, value uint16) { s[t], s[n+t] = -value, value }

// mulAddGeneric adds f·s to sum, where the coefficients of f are below 2¹¹. It is the
// schoolbook method, with four coefficients to a word. Sixteen terms stay within 2¹⁵ of
// zero, so with that bias no lane is left owing to the next.
func mulAddGeneric(sum, f *poly, s *ternary) {
	const lanes, terms = 0x0001000100010001, 16
	const bias, mask = lanes << 15, lanes * (1<<maxLogQ - 1)
	var windows [2 * n]uint64 // each has the four values of s that begin there
	for i := range len(s) - 3 {
		for lane := range 4 {
			windows[i] += uint64(int16(s[i+lane])) << (16 * lane)
		}
	}
	for t := 0; t < n; t += 4 {
		var total uint64
		for i := 0; i < n; i += terms {
			c, w := (*[terms]uint16)(f[i:]), (*[terms]uint64)(windows[n+t-i-(terms-1):])
			part := uint64(bias)
			for j := 0; j <= terms-4; j += 4 {
				part += uint64(c[j])*w[15-j] + uint64(c[j+1])*w[14-j] + uint64(c[j+2])*w[13-j] + uint64(c[j+3])*w[12-j]
			}
			total += part & mask
		}
		for lane := range 4 {
			sum[t+lane] += uint16(total >> (16 * lane))
		}
	}
}

// round takes f from one modulus to a smaller one, given their logarithms. Halves go up.
func (f *poly) round(from, to uint) {
	shift, mask := (from-to)&15, uint16(1)<<to-1
	half := uint16(1) << shift >> 1
	for t, c := range f {
		f[t] = (c + half) >> shift & mask
	}
}
