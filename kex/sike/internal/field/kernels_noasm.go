//go:build !amd64 || purego

package field

// Accelerated reports whether the assembly kernels are in use.
func Accelerated() bool { return false }

// Mul sets z to x·y. The parts of x and y may be up to 12p.
func (z *Element[F]) Mul(x, y *Element[F]) { mulGeneric(z, x, y) }

// Square sets z to x². The parts of x may be up to 12p.
func (z *Element[F]) Square(x *Element[F]) { squareGeneric(z, x) }

// LazyAdd sets z to x + y without reducing: the bounds add up.
func (z *Element[F]) LazyAdd(x, y *Element[F]) { addGeneric(z, x, y) }

// LazySub sets z to x − y + 4p without reducing. The parts of y may be up to 4p.
func (z *Element[F]) LazySub(x, y *Element[F]) { subGeneric(z, x, y) }

// LazyAddSub is [Element.LazyAdd] and then [Element.LazySub], so sum must not be
// one of the operands.
func LazyAddSub[F Fp](sum, diff, x, y *Element[F]) { addSubGeneric(sum, diff, x, y) }

func fpMul[F Fp](z, x, y *F) { fpMulGeneric(z, x, y) }
