// This program writes all the kernels for 32-bit ARM. The Go declaration of each says what it computes.
package main

import (
	"log"
	"os"

	. "github.com/hybridtls/hybridtls/internal/asm/_arm/asm"
)

//go:generate go run .

const root = "../../../"

// outputs has the writer of each package's kernels.
var outputs = map[string]func(){
	"internal/asm/chachapoly":  chachaPoly,
	"internal/asm/keccak":      keccak,
	"kex/internal/mlkem":       mlkem,
	"kex/internal/x25519":      x25519,
	"kex/internal/x448":        x448,
	"kex/sike/internal/field":  sike,
	"sig/falcon/internal/modq": falconNTT,
}

func write(path string, text []byte) {
	if err := os.WriteFile(root+path, text, 0o666); err != nil {
		log.Fatal(err)
	}
}

func main() {
	for pkg, kernels := range outputs {
		write(pkg+"/kernels_arm.s", File(kernels))
	}
}
