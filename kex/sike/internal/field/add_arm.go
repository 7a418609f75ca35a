//go:build arm.6 && !purego

package field

func lazyAdd[F Fp](z, x, y *Element[F]) {
	switch len(x.re) {
	case len(P434{}):
		add434(&z.re[0], &x.re[0], &y.re[0])
	case len(P503{}):
		add503(&z.re[0], &x.re[0], &y.re[0])
	case len(P610{}):
		add610(&z.re[0], &x.re[0], &y.re[0])
	default:
		add751(&z.re[0], &x.re[0], &y.re[0])
	}
}
