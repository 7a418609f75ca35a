package ntru

import "slices"

const (
	digitBits = 24
	radix     = 1 << digitBits
)

// A poly is a polynomial modulo xⁿ+1 with coefficients of any size. It is a sum
// of planes: plane j holds digit j of each coefficient, and weighs radixʲ.
//
// Digits are signed, and after carry they lie in [−radix/2, radix/2). That
// leaves room to add up all the products of a multiplication before carrying.
type poly struct {
	n      int
	digits []int64
}

func newPoly(n, planes int) poly { return poly{n, make([]int64, n*planes)} }

func fromSmall(small []int8) poly {
	p := newPoly(len(small), 1)
	for i, c := range small {
		p.digits[i] = int64(c)
	}
	return p
}

func (p poly) planes() int         { return len(p.digits) / p.n }
func (p poly) plane(j int) []int64 { return p.digits[j*p.n:][:p.n] }

// grow adds zero planes until there are that many.
func (p *poly) grow(planes int) {
	if more := planes*p.n - len(p.digits); more > 0 {
		p.digits = append(p.digits, make([]int64, more)...)
	}
}

// carry brings the digits from one plane upwards back into range, and drops
// leading planes that are all zero.
func (p *poly) carry(from int) {
	p.grow(p.planes() + 2)
	low, high := p.digits[from*p.n:], p.digits[(from+1)*p.n:]
	for i := range high {
		c := (low[i] + radix/2) >> digitBits
		low[i] -= c << digitBits
		high[i] += c
	}
	for len(p.digits) > p.n {
		top := len(p.digits) - p.n
		var used int64
		for _, d := range p.digits[top:] {
			used |= d
		}
		if used != 0 {
			break
		}
		p.digits = p.digits[:top]
	}
}

// addProduct adds a·b·radix^shift to p, without carrying.
func (p *poly) addProduct(a, b poly, shift int) {
	p.grow(shift + a.planes() + b.planes() - 1)
	n := p.n
	// The planes of xⁱ·b are windows into those of (−b, b).
	wrapped := make([]int64, 2*len(b.digits))
	for j := 0; j < len(b.digits); j += n {
		for i, d := range b.digits[j : j+n] {
			wrapped[2*j+i], wrapped[2*j+n+i] = -d, d
		}
	}
	for j := range a.planes() {
		convolve(p.digits[(shift+j)*n:][:len(b.digits)], a.plane(j), wrapped)
	}
}

// convolveGeneric adds to each plane of sum the product of the plane a with the
// matching plane of b, which wrapped holds as (−b, b). Digits fit in 32 bits.
func convolveGeneric(sum, a, wrapped []int64) {
	n := len(a)
	for ; len(sum) > 0; sum, wrapped = sum[n:], wrapped[2*n:] {
		if n < 4 {
			for k := range n {
				for i, d := range a {
					sum[k] += d * wrapped[n+k-i]
				}
			}
			continue
		}
		for k := 0; k < n; k += 4 {
			out := (*[4]int64)(sum[k:])
			s0, s1, s2, s3 := out[0], out[1], out[2], out[3]
			for i, d := range a {
				b := (*[4]int64)(wrapped[n+k-i:])
				s0, s1, s2, s3 = s0+d*b[0], s1+d*b[1], s2+d*b[2], s3+d*b[3]
			}
			*out = [4]int64{s0, s1, s2, s3}
		}
	}
}

// split returns the halves of p(x) = even(x²) + x·odd(x²).
func (p poly) split() (even, odd poly) {
	even, odd = newPoly(p.n/2, p.planes()), newPoly(p.n/2, p.planes())
	for i := range even.digits {
		even.digits[i], odd.digits[i] = p.digits[2*i], p.digits[2*i+1]
	}
	return even, odd
}

// norm returns the field norm even² − x·odd², of half the degree
// (Section 3.6.1).
func (p poly) norm() poly {
	even, odd := p.split()
	shifted := poly{odd.n, slices.Clone(odd.digits)} // −x·odd
	for j := range odd.planes() {
		from, to := odd.plane(j), shifted.plane(j)
		to[0] = from[odd.n-1]
		for i, d := range from[:odd.n-1] {
			to[i+1] = -d
		}
	}
	result := poly{n: even.n}
	result.addProduct(even, even, 0)
	result.addProduct(odd, shifted, 0)
	result.carry(0)
	return result
}

// lift returns half(x²)·p(−x), which takes a solution back up a level in Algorithm 6.
func (p poly) lift(half poly) poly {
	even, odd := p.split()
	a, b := poly{n: half.n}, poly{n: half.n}
	a.addProduct(even, half, 0)
	b.addProduct(odd, half, 0)
	result := newPoly(p.n, a.planes())
	for i := range a.digits {
		result.digits[2*i], result.digits[2*i+1] = a.digits[i], -b.digits[i]
	}
	result.carry(0)
	return result
}

// approximate sets dst to p/radix^(planes−1), from the four planes below planes.
func (p poly) approximate(dst []float64, planes int) {
	clear(dst)
	for j := max(planes-4, 0); j < planes; j++ {
		for i := range dst {
			dst[i] = float64(dst[i] * (1.0 / radix))
		}
		if j < p.planes() {
			for i, d := range p.plane(j) {
				dst[i] += float64(d)
			}
		}
	}
}

// small writes p's coefficients, and reports whether all are within ±127.
func (p poly) small(dst []int8) bool {
	var over int64
	for i, d := range p.plane(0) {
		over |= (127 - d) | (127 + d)
		dst[i] = int8(d)
	}
	return over >= 0 && p.planes() == 1
}
