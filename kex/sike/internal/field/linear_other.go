//go:build !arm64 || purego

package field

func lazySub[F Fp](z, x, y *Element[F]) { lazySubGeneric(z, x, y) }
