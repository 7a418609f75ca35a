//go:build (!amd64 && !arm64 && !arm.6) || purego

package field

// Accelerated reports whether all the assembly kernels are in use.
func Accelerated() bool { return false }

// Mul sets z to x·y. The parts of x and y may be up to 12p.
func (z *Element[F]) Mul(x, y *Element[F]) { mulGeneric(z, x, y) }

// Square sets z to x². The parts of x may be up to 12p.
func (z *Element[F]) Square(x *Element[F]) { squareGeneric(z, x) }

func fpMul[F Fp](z, x, y *F) { fpMulGeneric(z, x, y) }
