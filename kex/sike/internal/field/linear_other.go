//go:build !arm64 || purego

package field

func lazyAdd[F Fp](z, x, y *Element[F]) { lazyAddGeneric(z, x, y) }
func lazySub[F Fp](z, x, y *Element[F]) { lazySubGeneric(z, x, y) }
