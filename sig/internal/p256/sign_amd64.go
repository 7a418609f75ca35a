//go:build !purego && !boringcrypto && !goexperiment.systemcrypto

package p256

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/fips140"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"slices"

	"golang.org/x/sys/cpu"
)

var canSign = hasKernels && cpu.X86.HasAVX2

// Sign is [ecdsa.SignASN1]. For P-256 with a digest of 32 bytes, it follows RFC 6979
// itself, with HMAC-SHA-256, and with fresh randomness as the additional data of Section 3.6.
func Sign(key *ecdsa.PrivateKey, digest []byte) ([]byte, error) {
	if !canSign || fips140.Enabled() || key.Curve != elliptic.P256() || len(digest) != 32 {
		return ecdsa.SignASN1(rand.Reader, key, digest)
	}
	secret, err := key.Bytes() // fails for any key that crypto/ecdsa would not sign with
	if err != nil {
		return nil, err
	}
	var fresh [32]byte
	rand.Read(fresh[:])
	return sign(secret, digest, fresh[:]), nil
}

func sign(secret, digest, additional []byte) []byte {
	d, e := scalarOf(secret), scalarOf(digest).reduced(0)
	var source nonces
	source.seed(slices.Concat(secret, e.bytes(), additional))
	for {
		if r, s, ok := signWith(d, e, source.candidate()); ok {
			return encodeSignature(r, s)
		}
		source.stir(0, nil) // step h.3
	}
}

// encodeSignature writes the DER of two numbers, which are public and not zero.
func encodeSignature(r, s scalar) []byte {
	const sequence, integer = 0x30, 0x02
	der := append(make([]byte, 0, 72), sequence, 0)
	for _, x := range []scalar{r, s} {
		b := append(make([]byte, 1, 33), x.bytes()...)
		for b[0] == 0 && b[1] < 0x80 {
			b = b[1:]
		}
		der = append(append(der, integer, byte(len(b))), b...)
	}
	der[1] = byte(len(der) - 2)
	return der
}

// signWith is Section 2.4, for d and e below n. It refuses a k that is not in [1, n), rather
// than reduce it, or that makes r or s zero. A refused k says nothing about the next.
func signWith(d, e, k scalar) (r, s scalar, ok bool) {
	if _, below := subtract(k, groupOrder.low()); below&^isZero(k) == 0 {
		return r, s, false
	}
	r = baseX(k).reduced(0)
	// Each product divides by R = 2²⁵⁶. The sum is (e + rd)/R, and the inverse R²/k.
	one := scalar{1}
	s = e.times(one).plus(r.times(d)).times(groupOrder.invert(k.times(one).times(one)))
	return r, s, isZero(r)|isZero(s) == 0
}

// nonces has K and V of Section 3.2.
type nonces struct{ k, v [sha256.Size]byte }

// seed is steps b to g.
func (n *nonces) seed(material []byte) {
	*n = nonces{}
	for i := range n.v {
		n.v[i] = 1
	}
	n.stir(0, material)
	n.stir(1, material)
}

func (n *nonces) stir(separator byte, material []byte) {
	n.k = n.mac(n.v[:], []byte{separator}, material)
	n.v = n.mac(n.v[:])
}

// candidate is step h.2. One output is as long as n.
func (n *nonces) candidate() scalar {
	n.v = n.mac(n.v[:])
	return scalarOf(n.v[:])
}

var innerPad, outerPad = bytes.Repeat([]byte{0x36}, sha256.BlockSize), bytes.Repeat([]byte{0x5C}, sha256.BlockSize)

// mac is HMAC (RFC 2104) under K. With crypto/hmac, allocations would take a sixth of a signature's time.
func (n *nonces) mac(parts ...[]byte) [sha256.Size]byte {
	text := append(make([]byte, 0, 4*sha256.BlockSize), innerPad...)
	subtle.XORBytes(text, text, n.k[:])
	for _, part := range parts {
		text = append(text, part...)
	}
	inner := sha256.Sum256(text)
	text = append(text[:0], outerPad...)
	subtle.XORBytes(text, text, n.k[:])
	return sha256.Sum256(append(text, inner[:]...))
}
