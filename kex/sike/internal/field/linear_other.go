//go:build (!arm64 && !arm.6) || purego

package field

func lazySub[F Fp](z, x, y *Element[F]) { lazySubGeneric(z, x, y) }
