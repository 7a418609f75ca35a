// Package p256 verifies ECDSA signatures on P-256, with kernels of its own on amd64.
// Verification handles no secret, so none of this is constant-time. It must
// never be used to sign, or to agree on a key.
package p256
