package field

// A Pair is two elements that each operation treats alike, which lets AVX2 work
// on both at once. Inner loops use pairs. Making one and splitting it cost about
// as much as a product, and the zero value is (0, 0).
//
// Sums and differences are not reduced. Products and new pairs have weight 1, and
// a sum or difference has the weights of its terms together. No weight may
// exceed 4, the weights of two factors may multiply to at most 9, and only what
// has weight 1 may be subtracted, at most twice on the way to one factor.
//
// Without AVX2 those rules keep each part below 12p.
type Pair[F Fp] struct {
	first, second Element[F]
	spare         F // the form for AVX2 takes this much more room
}

// A Term is a linear combination of the two elements of a pair.
type Term[F Fp] struct {
	of   *Pair[F]
	kind termKind
}

type termKind int

const (
	firstTerm termKind = iota
	secondTerm
	sumTerm
	differenceTerm
)

// First is the first element of x, for [Pair.Set].
func (x *Pair[F]) First() Term[F] { return Term[F]{x, firstTerm} }

// Second is the second element of x.
func (x *Pair[F]) Second() Term[F] { return Term[F]{x, secondTerm} }

// Sum is the first element of x plus the second.
func (x *Pair[F]) Sum() Term[F] { return Term[F]{x, sumTerm} }

// Difference is the first element of x minus the second.
func (x *Pair[F]) Difference() Term[F] { return Term[F]{x, differenceTerm} }

// Fold sets z to the sum and the difference of the elements of x.
func (z *Pair[F]) Fold(x *Pair[F]) { z.Set(x.Sum(), x.Difference()) }

// SwapPairs exchanges x and y if c is 1.
func SwapPairs[F Fp](c Choice, x, y *Pair[F]) {
	Swap(c, &x.first, &y.first)
	Swap(c, &x.second, &y.second)
	x.spare, y.spare = choose(c, y.spare, x.spare), choose(c, x.spare, y.spare)
}

// The rest of this file is the portable twin of the AVX2 code.

func (z *Pair[F]) packGeneric(first, second *Element[F]) { z.first, z.second = *first, *second }

func (x *Pair[F]) splitGeneric() (first, second Element[F]) {
	one := New[F](1, 0).re
	return x.first.scaled(one), x.second.scaled(one)
}

func (z *Pair[F]) mulGeneric(x, y *Pair[F]) {
	z.first.Mul(&x.first, &y.first)
	z.second.Mul(&x.second, &y.second)
}

func (z *Pair[F]) squareGeneric(x *Pair[F]) {
	z.first.Square(&x.first)
	z.second.Square(&x.second)
}

func (z *Pair[F]) addGeneric(x, y *Pair[F]) {
	lazyAdd(&z.first, &x.first, &y.first)
	lazyAdd(&z.second, &x.second, &y.second)
}

func (z *Pair[F]) subGeneric(x, y *Pair[F]) {
	lazySub(&z.first, &x.first, &y.first)
	lazySub(&z.second, &x.second, &y.second)
}

func (z *Pair[F]) setGeneric(first, second Term[F]) {
	var t Element[F]
	first.evaluate(&t)
	second.evaluate(&z.second)
	z.first = t
}

func (t Term[F]) evaluate(z *Element[F]) {
	switch t.kind {
	case firstTerm:
		*z = t.of.first
	case secondTerm:
		*z = t.of.second
	case sumTerm:
		lazyAdd(z, &t.of.first, &t.of.second)
	case differenceTerm:
		lazySub(z, &t.of.first, &t.of.second)
	}
}

func lazyAdd[F Fp](z, x, y *Element[F]) {
	addLimbs(&z.re, &x.re, &y.re)
	addLimbs(&z.im, &x.im, &y.im)
}

// lazySub sets z to x − y + 4p.
func lazySub[F Fp](z, x, y *Element[F]) {
	p4 := &modulusOf[F]().p4
	z.re, z.im = subOffset(&x.re, &y.re, p4), subOffset(&x.im, &y.im, p4)
}
