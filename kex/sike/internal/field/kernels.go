//go:build (amd64 || arm64 || arm.6) && !purego

package field

// The kernels are called directly, because a call through a function value
// would move every operand to the heap.

// Mul sets z to x·y. The parts of x and y may be up to 12p.
func (z *Element[F]) Mul(x, y *Element[F]) {
	switch n := len(x.re); {
	case !useKernels:
		mulGeneric(z, x, y)
	case n == len(P434{}):
		mul434(&z.re[0], &x.re[0], &y.re[0])
	case n == len(P503{}):
		mul503(&z.re[0], &x.re[0], &y.re[0])
	case n == len(P610{}):
		mul610(&z.re[0], &x.re[0], &y.re[0])
	default:
		mul751(&z.re[0], &x.re[0], &y.re[0])
	}
}

// Square sets z to x². The parts of x may be up to 12p.
func (z *Element[F]) Square(x *Element[F]) {
	switch n := len(x.re); {
	case !useKernels:
		squareGeneric(z, x)
	case n == len(P434{}):
		square434(&z.re[0], &x.re[0])
	case n == len(P503{}):
		square503(&z.re[0], &x.re[0])
	case n == len(P610{}):
		square610(&z.re[0], &x.re[0])
	default:
		square751(&z.re[0], &x.re[0])
	}
}

func fpMul[F Fp](z, x, y *F) {
	switch n := len(*x); {
	case !useKernels:
		fpMulGeneric(z, x, y)
	case n == len(P434{}):
		fpMul434(&(*z)[0], &(*x)[0], &(*y)[0])
	case n == len(P503{}):
		fpMul503(&(*z)[0], &(*x)[0], &(*y)[0])
	case n == len(P610{}):
		fpMul610(&(*z)[0], &(*x)[0], &(*y)[0])
	default:
		fpMul751(&(*z)[0], &(*x)[0], &(*y)[0])
	}
}
