//go:build !amd64 || purego

package field

// NewPair returns (first, second).
func NewPair[F Fp](first, second Element[F]) (z Pair[F]) {
	z.packGeneric(&first, &second)
	return z
}

// Split returns the two elements, tight whatever the weight of x.
func (x *Pair[F]) Split() (first, second Element[F]) { return x.splitGeneric() }

// Mul sets z to x·y.
func (z *Pair[F]) Mul(x, y *Pair[F]) { z.mulGeneric(x, y) }

// Square sets z to x².
func (z *Pair[F]) Square(x *Pair[F]) { z.squareGeneric(x) }

// Add sets z to x + y.
func (z *Pair[F]) Add(x, y *Pair[F]) { z.addGeneric(x, y) }

// Sub sets z to x − y.
func (z *Pair[F]) Sub(x, y *Pair[F]) { z.subGeneric(x, y) }

// Set sets z to (first, second).
func (z *Pair[F]) Set(first, second Term[F]) { z.setGeneric(first, second) }
