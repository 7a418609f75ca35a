//go:build !purego

package field

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// With AVX2, a Pair's memory holds its four parts as signed digits of 28 bits,
// times D instead of R. At weight w a digit is at most w·2²⁷ in size, and a part at
// most w·p. A column of a product then adds up to 54 terms of 9·2⁵⁴ and 14 of 2⁵⁴,
// which is within 2⁶³. A square has the same columns, though its partial sums may wrap.
var useAVX2 = cpu.X86.HasAVX2

const digitBits = 28

// digit returns digit i of a part. Each vector has two digits of every part.
func (x *Pair[F]) digit(part, i int) *int32 {
	all := unsafe.Slice((*int32)(unsafe.Pointer(x)), unsafe.Sizeof(*x)/4)
	return &all[i/2*8+part*2+i%2]
}

func (x *Pair[F]) address() *uint64 { return &x.first.re[0] }

func digitBytes[F Fp]() int { return 4 * 4 * modulusOf[F]().digits }

// NewPair returns (first, second).
func NewPair[F Fp](first, second Element[F]) (z Pair[F]) {
	if !useAVX2 {
		z.packGeneric(&first, &second)
		return z
	}
	m := modulusOf[F]()
	for part, x := range [...]F{first.re, first.im, second.re, second.im} {
		x = trim(fpTimes(x, fromLimbs[F](&m.toDigits)), &m.p)
		var padded [maxLimbs + 1]uint64
		for i := range len(x) {
			padded[i] = x[i]
		}
		var carry int32
		for i := range m.digits {
			limb, shift := i*digitBits/64, i*digitBits%64
			bits := padded[limb]>>shift | padded[limb+1]<<(64-shift)
			sum := int32(bits%(1<<digitBits)) + carry
			carry = (sum + 1<<(digitBits-1)) >> digitBits
			*z.digit(part, i) = sum - carry<<digitBits
		}
	}
	return z
}

// Split returns the two elements, tight whatever the weight of x.
func (x *Pair[F]) Split() (first, second Element[F]) {
	if !useAVX2 {
		return x.splitGeneric()
	}
	m := modulusOf[F]()
	var parts [4]F
	for part := range parts {
		var padded [maxLimbs + 1]uint64
		var sum int32
		for i := range m.digits {
			limb, shift := i*digitBits/64, i*digitBits%64
			sum = sum>>digitBits + *x.digit(part, i)
			bits := uint64(sum) % (1 << digitBits)
			padded[limb] |= bits << shift
			padded[limb+1] |= bits >> (64 - shift)
		}
		// That is the part modulo R, since R divides D. Adding 4p makes it positive.
		value, p4 := fromLimbs[F]((*limbs)(padded[:])), fromLimbs[F](&m.p4)
		addLimbs(&value, &value, &p4)
		parts[part] = fpTimes(value, fromLimbs[F](&m.fromDigits))
	}
	return Element[F]{parts[0], parts[1]}, Element[F]{parts[2], parts[3]}
}

// Mul sets z to x·y.
func (z *Pair[F]) Mul(x, y *Pair[F]) {
	switch n := len(x.spare); {
	case !useAVX2:
		z.mulGeneric(x, y)
	case n == len(P434{}):
		pairMul434(z.address(), x.address(), y.address())
	case n == len(P503{}):
		pairMul503(z.address(), x.address(), y.address())
	case n == len(P610{}):
		pairMul610(z.address(), x.address(), y.address())
	default:
		pairMul751(z.address(), x.address(), y.address())
	}
}

// Square sets z to x².
func (z *Pair[F]) Square(x *Pair[F]) {
	switch n := len(x.spare); {
	case !useAVX2:
		z.squareGeneric(x)
	case n == len(P434{}):
		pairSquare434(z.address(), x.address())
	case n == len(P503{}):
		pairSquare503(z.address(), x.address())
	case n == len(P610{}):
		pairSquare610(z.address(), x.address())
	default:
		pairSquare751(z.address(), x.address())
	}
}

// Add sets z to x + y.
func (z *Pair[F]) Add(x, y *Pair[F]) {
	if useAVX2 {
		pairAdd(z.address(), x.address(), y.address(), digitBytes[F]())
	} else {
		z.addGeneric(x, y)
	}
}

// Sub sets z to x − y.
func (z *Pair[F]) Sub(x, y *Pair[F]) {
	if useAVX2 {
		pairSub(z.address(), x.address(), y.address(), digitBytes[F]())
	} else {
		z.subGeneric(x, y)
	}
}

var termSigns = [...][2]int32{firstTerm: {1, 0}, secondTerm: {0, 1}, sumTerm: {1, 1}, differenceTerm: {1, -1}}

// Set sets z to (first, second).
func (z *Pair[F]) Set(first, second Term[F]) {
	if useAVX2 {
		pairMix(z.address(), first.of.address(), second.of.address(), digitBytes[F](), &termSigns[first.kind], &termSigns[second.kind])
	} else {
		z.setGeneric(first, second)
	}
}
