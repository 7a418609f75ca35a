// Package avx cleans up after vector code that we call.
package avx

// Clear zeroes the upper halves of the vector registers, where there are any.
//
// circl's AVX2 routines return with them in use. Until they are cleared, the
// CPU pays at each switch between AVX and SSE encodings, which Go's SHA-256
// makes constantly: that can cost a client more than the key exchange itself.
func Clear() { clearUpper() }
