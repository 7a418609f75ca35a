//go:build !arm.6 || purego

package field

// lazyAdd has no kernel for arm64, because on Neoverse V2 the call would cost more than it saves.
func lazyAdd[F Fp](z, x, y *Element[F]) { lazyAddGeneric(z, x, y) }
