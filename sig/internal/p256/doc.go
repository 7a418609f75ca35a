// Package p256 is ECDSA on P-256, with kernels of its own on amd64.
//
// No kernel has a branch or an address that depends on its operands. Signing adds none either.
// Verification handles no secret and runs in variable time, so signing must never pass a secret
// to a function whose name ends in VarTime, or to one that takes a big.Int.
//
// We verify the signature of a handshake, and crypto/x509 those of a chain. We sign only with an
// *ecdsa.PrivateKey, and never in FIPS 140 mode or with BoringCrypto. The nonce is that of RFC 6979 with
// HMAC-SHA-256, hedged with 32 fresh bytes as its Section 3.6 allows, and nothing secret is prepared ahead
// of time. Without those bytes, the signatures equal crypto/ecdsa's deterministic ones. To compare a million:
//
//	go test ./sig/internal/p256 -run SignAs -signatures 1000000
package p256
