// This program writes all the arm64 kernels. The Go declaration of each says what it computes.
package main

import . "github.com/hybridtls/hybridtls/internal/asm/_arm64/asm"

//go:generate go run .

// outputs has the writer of each package's kernels.
var outputs = map[string]func(){
	"ciphers/cham":              cham,
	"ciphers/lea":               lea,
	"internal/asm/gcm":          ghash,
	"internal/asm/keccak":       permutations,
	"kex/internal/mlkem":        mlkem,
	"kex/internal/x25519":       x25519,
	"kex/internal/x448":         x448,
	"kex/sike/internal/field":   sike,
	"kex/smaugt":                smaugt,
	"sig/falcon/internal/fft":   falconFFT,
	"sig/falcon/internal/gauss": falconChaCha,
	"sig/falcon/internal/modq":  falconNTT,
	"sig/internal/fips204":      mldsa,
}

func outputPath(pkg string) string { return "../../../" + pkg + "/kernels_arm64.s" }

func main() {
	for pkg, kernels := range outputs {
		File(outputPath(pkg), kernels)
	}
}
