package field

// A Pair is two elements that each operation treats alike, which lets AVX2 work
// on both at once. Inner loops use pairs. Making one and splitting it cost several
// products, and the zero value is (0, 0).
//
// Sums and differences are not reduced. Products and new pairs have weight 1, and
// a sum or difference has the weights of its terms together. No weight may
// exceed 4, the weights of two factors may multiply to at most 9, and only what
// has weight 1 may be subtracted, at most twice on the way to one factor.
//
// The portable form enforces those rules, which keep its parts below 12p.
type Pair[F Fp] struct {
	first, second Element[F]
	spare         F // for the form for AVX2, or else for the weights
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
