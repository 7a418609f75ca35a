package smaugt

import (
	"crypto/sha3"

	"github.com/hybridtls/hybridtls/kex/internal/packing"
)

type publicKey struct {
	*scheme
	encoded []byte         // ρ, and then b
	hash    [seedSize]byte // of encoded
	a       []poly         // row by row
	b       []poly
}

// expand makes room for b, and derives the matrix from ρ.
func (k *publicKey) expand(rho []byte) {
	polys := make([]poly, k.k+k.k*k.k)
	k.b, k.a = polys[:k.k], polys[k.k:]
	for i := range k.k {
		k.expandRow(k.a[i*k.k:][:k.k], rho, i)
	}
}

// generate makes the pair of keys, with b = e − A·s.
func (k *privateKey) generate(seed []byte) {
	expanded := sha3.Sum512(seed)
	sigma, rho := expanded[:seedSize], expanded[seedSize:]
	k.expand(rho)
	k.s = make([]ternary, k.k)
	k.sampleSecret(k.s, sigma)
	k.sampleNoise(k.b, sigma)
	k.encoded = append(make([]byte, 0, k.PublicKeySize()), rho...)
	for i := range k.k {
		var product poly
		for j := range k.k {
			mulAdd(&product, &k.a[i*k.k+j], &k.s[j])
		}
		b, mask := &k.b[i], uint16(1)<<k.logQ-1
		for t := range b {
			b[t] = (b[t] - product[t]) & mask
		}
		k.encoded = packing.Append(k.encoded, b[:], k.logQ)
	}
	k.hash = sha3.Sum256(k.encoded)
}

// decode takes a key of the right length.
func (k *publicKey) decode(encoded []byte) {
	k.expand(encoded[:seedSize])
	unpack(k.b, encoded[seedSize:], k.logQ)
	k.hash = sha3.Sum256(encoded)
}

// encrypt returns u, which is Aᵀ·r, and v, which is the message plus b·r. Rounding them is their only noise.
func (k *publicKey) encrypt(message *[seedSize]byte, tau []byte) []byte {
	var r [maxRank]ternary
	k.sampleEphemeral(r[:k.k], tau)
	ciphertext := make([]byte, 0, k.CiphertextSize())
	var v poly
	for t := range v {
		v[t] = uint16(message[t/8]>>(t%8)&1) << ((k.logQ - 1) & 15)
	}
	for i := range k.k {
		var u poly
		for j := range k.k {
			mulAdd(&u, &k.a[j*k.k+i], &r[j])
		}
		u.round(k.logQ, k.logP)
		ciphertext = packing.Append(ciphertext, u[:], k.logP)
		mulAdd(&v, &k.b[i], &r[i])
	}
	v.round(k.logQ, k.logV)
	return packing.Append(ciphertext, v[:], k.logV)
}

// decrypt takes a ciphertext of the right length.
func (k *privateKey) decrypt(ciphertext []byte) (message [seedSize]byte) {
	var u [maxRank]poly
	var v [1]poly
	unpack(u[:k.k], ciphertext, k.logP)
	unpack(v[:], ciphertext[k.k*packedSize(k.logP):], k.logV)
	w := &v[0]
	for t := range w {
		w[t] <<= (k.logP - k.logV) & 15
	}
	for i := range k.k {
		mulAdd(w, &u[i], &k.s[i])
	}
	w.round(k.logP, 1)
	for t, bit := range w {
		message[t/8] |= byte(bit) << (t % 8)
	}
	return message
}
