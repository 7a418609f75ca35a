//go:build (arm64 || arm.6) && !purego

package field

const useKernels = true

// Accelerated reports whether all the assembly kernels are in use.
func Accelerated() bool { return true }

func lazySub[F Fp](z, x, y *Element[F]) {
	switch len(x.re) {
	case len(P434{}):
		sub434(&z.re[0], &x.re[0], &y.re[0])
	case len(P503{}):
		sub503(&z.re[0], &x.re[0], &y.re[0])
	case len(P610{}):
		sub610(&z.re[0], &x.re[0], &y.re[0])
	default:
		sub751(&z.re[0], &x.re[0], &y.re[0])
	}
}
