//go:build (arm64 || arm.6) && !purego

package x25519

const hasKernels = true

func fastestLadder(k *[32]byte, u *element) (x, z element) { return ladder(k, u) }
