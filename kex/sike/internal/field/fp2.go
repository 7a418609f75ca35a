package field

// An Element is re + im·i. The zero value is 0.
//
// The methods with a pointer receiver are for inner loops: they store the result
// there, and it may be one of the operands. The others return a new value.
type Element[F Fp] struct{ re, im F }

// New returns re + im·i.
func New[F Fp](re, im uint64) (z Element[F]) {
	z.re[0], z.im[0] = re, im
	return z.scaled(fromLimbs[F](&modulusOf[F]().rr))
}

func (x Element[F]) scaled(k F) Element[F] { return Element[F]{fpTimes(x.re, k), fpTimes(x.im, k)} }

func (x Element[F]) norm() F { return fpAdd(fpTimes(x.re, x.re), fpTimes(x.im, x.im)) }

// Plus returns x + y.
func (x Element[F]) Plus(y Element[F]) Element[F] {
	return Element[F]{fpAdd(x.re, y.re), fpAdd(x.im, y.im)}
}

// Minus returns x − y.
func (x Element[F]) Minus(y Element[F]) Element[F] {
	return Element[F]{fpSub(x.re, y.re), fpSub(x.im, y.im)}
}

// Twice returns 2x.
func (x Element[F]) Twice() Element[F] { return x.Plus(x) }

// Neg returns −x.
func (x Element[F]) Neg() Element[F] { return Element[F]{}.Minus(x) }

// Conj returns the conjugate of x, which is x^p.
func (x Element[F]) Conj() Element[F] {
	var zero F
	return Element[F]{x.re, fpSub(zero, x.im)}
}

// Times returns x·y.
func (x Element[F]) Times(y Element[F]) Element[F] {
	x.Mul(&x, &y)
	return x
}

// Squared returns x².
func (x Element[F]) Squared() Element[F] {
	x.Square(&x)
	return x
}

// Inverse returns 1/x, or 0 if x is 0.
func (x Element[F]) Inverse() Element[F] { return x.Conj().scaled(fpInverse(x.norm())) }

// Invert replaces one or more elements by their inverses, for the price of one
// inversion. If any is 0, all become 0.
func Invert[F Fp](xs ...*Element[F]) { invertAfter(New[F](1, 0), xs) }

// invertAfter inverts xs, and returns 1/before.
func invertAfter[F Fp](before Element[F], xs []*Element[F]) Element[F] {
	if len(xs) == 0 {
		return before.Inverse()
	}
	x := *xs[0]
	both := invertAfter(before.Times(x), xs[1:])
	*xs[0] = both.Times(before)
	return both.Times(x)
}

// IsZero reports whether x is 0.
func (x Element[F]) IsZero() Choice { return fpIsZero(x.re) & fpIsZero(x.im) }

// Equal reports whether x is y.
func (x Element[F]) Equal(y Element[F]) Choice { return x.Minus(y).IsZero() }

// Canonical returns the one form of x that == can compare, in variable time.
func (x Element[F]) Canonical() Element[F] {
	p := &modulusOf[F]().p
	return Element[F]{trim(x.re, p), trim(x.im, p)}
}

// IsSquare reports whether x is a square in Fp², as 0 is.
func (x Element[F]) IsSquare() Choice {
	n := x.norm()
	root := fpTimes(inverseRoot(n), n)
	return fpIsZero(fpSub(fpTimes(root, root), n))
}

// Sqrt returns the square root y of x that fixes the sign of a compressed
// ciphertext: if the norm of y is a square in Fp then so is its real part, and
// otherwise its imaginary part is not. It also reports whether x has a root.
func (x Element[F]) Sqrt() (y Element[F], ok Choice) {
	// A power (p+1)/4 is itself a square, which is what yields those signs.
	n := x.norm()
	t := fpHalf(fpAdd(x.re, fpTimes(inverseRoot(n), n)))
	t = choose(fpIsZero(t), x.re, t) // x is a non-square of Fp
	r := inverseRoot(t)
	u, v := fpTimes(r, t), fpHalf(fpTimes(r, x.im))

	var zero F
	square := fpIsZero(fpSub(fpTimes(u, u), t))
	y = Element[F]{choose(square, u, v), choose(square, v, fpSub(zero, u))}
	return y, y.Squared().Equal(x)
}

// Swap exchanges x and y if c is 1.
func Swap[F Fp](c Choice, x, y *Element[F]) {
	mask := -uint64(c)
	for i := range len(x.re) {
		re, im := (x.re[i]^y.re[i])&mask, (x.im[i]^y.im[i])&mask
		x.re[i], y.re[i] = x.re[i]^re, y.re[i]^re
		x.im[i], y.im[i] = x.im[i]^im, y.im[i]^im
	}
}
