// Package asm has no code. Beneath it are the kernels that several algorithms share, and the generators for ARM.
//
// A kernel is a small routine in generated assembly. The logic above the kernels is written once, in
// Go. Each is chosen at run time by the CPU's features, and is tested against a portable twin or a
// library. The build tag purego leaves them all out.
//
//	Primitive          amd64                  arm64       32-bit ARM      Elsewhere
//	Keccak             AVX2, AVX-512          NEON, SHA3  NEON            crypto/sha3
//	ML-KEM             AVX2                   NEON        NEON            circl
//	ML-DSA             AVX2                   NEON                        circl
//	X25519             ADX, AVX2, IFMA        integer     UMAAL           circl and edwards25519
//	X448                                      integer     UMAAL           circl, with our table for a new key
//	ECDSA on P-256     ADX, AVX2                                          crypto/ecdsa
//	AES-GCM            VAES, 256 or 512 bits                              crypto/cipher
//	ChaCha20-Poly1305                                     NEON, integer   x/crypto
//	Falcon             AVX2                   NEON        NEON            portable Go
//	SIKE               ADX, AVX2              integer     UMAAL           portable Go
//	SMAUG-T            AVX2                   NEON                        portable Go
//	LEA, CHAM, GHASH   AVX2, PCLMUL           NEON, PMULL                 portable Go
//
// avo writes the amd64 kernels, from a program in each package's _asm folder. It knows only x86, so _arm64
// and _arm have small assemblers of our own. Go's assembler lacks UMAAL and most vector instructions, so
// those are written as words, and a test has LLVM check each word against its mnemonic. The arm64 kernels
// leave alone R18, which macOS reserves, and UMAAL needs GOARM=6 or more. On 32-bit ARM, NEON is found only
// under Linux. The two instructions of package avx are the only assembly that is not generated.
//
// Package internal/testing/trace requires the same path through an ARM kernel for different secrets. Such a
// kernel is kept only if llvm-mca finds it faster than what it replaces, on both Neoverse N1 and V2, or on
// Cortex-A57 for 32-bit code. That model takes every branch as predicted, every load as a hit in the cache,
// and no load as waiting for a store, so a difference of a few percent may not hold on a real core:
//
//	HYBRIDTLS_ARM64=estimate HYBRIDTLS_ARM=estimate go test -v -timeout 90m -run Trace ./...
package asm
