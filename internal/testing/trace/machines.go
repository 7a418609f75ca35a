package trace

import "cmp"

// A machine is an architecture, under the names that each tool has for it.
type machine struct {
	variable         string // in the environment, which asks for its traces
	arch, qemu       string
	triple, features string // for LLVM
	cores            []core

	isCall func(word uint32) bool
	jump   uint32
}

// A core is a model in llvm-mca, if there is one, and the CPU in qemu that has its features.
type core struct{ model, cpu string }

func (c core) String() string { return cmp.Or(c.model, c.cpu) }

var machines = []machine{
	{
		variable: "HYBRIDTLS_ARM64", arch: "arm64", qemu: "qemu-aarch64", triple: "aarch64", features: "+aes,+sha2,+sha3",
		cores:  []core{{"neoverse-n1", "neoverse-n1"}, {"neoverse-v2", "max"}},
		isCall: func(word uint32) bool { return word&0xFC000000 == 0x94000000 || word&0xFFFFFC1F == 0xD63F0000 },
		jump:   0x14000000,
	},
	{
		variable: "HYBRIDTLS_ARM", arch: "arm", qemu: "qemu-arm", triple: "armv7a", features: "+neon",
		cores:  []core{{"cortex-a57", "cortex-a15"}, {"", "cortex-a15,neon=off"}},
		isCall: func(word uint32) bool { return word>>28 != 15 && (word>>24&15 == 11 || word&0x0FFFFFF0 == 0x012FFF30) },
		jump:   0xEA000000,
	},
}
