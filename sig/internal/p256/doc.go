// Package p256 is ECDSA on P-256, with kernels of its own on amd64.
//
// No kernel has a branch or an address that depends on its operands. Signing adds none either.
// Verification handles no secret and runs in variable time, so signing must never pass a secret
// to a function whose name ends in VarTime, or to one that takes a big.Int.
package p256
