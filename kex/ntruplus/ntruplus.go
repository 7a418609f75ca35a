// Package ntruplus has NTRU+, a key encapsulation mechanism that won Korea's KpqC
// competition, and the TLS groups that pair it with X25519. It is for research: NTRU+
// is unbroken, but it is no NIST standard. The groups have code points for private
// use, and run only where both peers name them:
//
//	tlsext.WithGroups(ntruplus.X25519NTRUPlus768())
//
// Comments cite the specification of 30 January 2026.
package ntruplus

import (
	"crypto/rand"
	"crypto/sha3"
	"crypto/subtle"
	"fmt"
	"sync"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/internal/lattice"
	"github.com/hybridtls/hybridtls/kex/internal/packing"
)

// A scheme is a parameter set (Table 5).
type scheme struct {
	name string
	n    int
	ring func() *ring
}

func newScheme(n, d int, zeta uint32, radices ...int) *scheme {
	return &scheme{fmt.Sprint("NTRU+", n), n, sync.OnceValue(func() *ring { return newRing(n, d, zeta, radices) })}
}

var (
	ntruPlus768  = newScheme(768, 4, 22, 3, 2, 2, 2, 2, 2)
	ntruPlus864  = newScheme(864, 3, 9, 3, 3, 2, 2, 2, 2)
	ntruPlus1152 = newScheme(1152, 4, 9, 3, 3, 2, 2, 2, 2)

	group768  = lattice.Hybrid(0xFED2, "x25519_ntruplus768", classical.X25519().KEM, ntruPlus768)
	group864  = lattice.Hybrid(0xFED3, "x25519_ntruplus864", classical.X25519().KEM, ntruPlus864)
	group1152 = lattice.Hybrid(0xFED4, "x25519_ntruplus1152", classical.X25519().KEM, ntruPlus1152)
)

// NTRUPlus768 returns NTRU+768 alone, for use with [hybrid.Combine].
func NTRUPlus768() hybrid.KEM { return ntruPlus768 }

// NTRUPlus864 returns NTRU+864 alone, for use with [hybrid.Combine].
func NTRUPlus864() hybrid.KEM { return ntruPlus864 }

// NTRUPlus1152 returns NTRU+1152 alone, for use with [hybrid.Combine].
func NTRUPlus1152() hybrid.KEM { return ntruPlus1152 }

// X25519NTRUPlus768 returns the group x25519_ntruplus768.
func X25519NTRUPlus768() hybrid.Group { return group768 }

// X25519NTRUPlus864 returns the group x25519_ntruplus864.
func X25519NTRUPlus864() hybrid.Group { return group864 }

// X25519NTRUPlus1152 returns the group x25519_ntruplus1152.
func X25519NTRUPlus1152() hybrid.Group { return group1152 }

// All returns every group of this package.
func All() []hybrid.Group { return []hybrid.Group{group768, group864, group1152} }

const (
	seedSize        = 32 // of a seed, the hash of a public key and a shared secret
	coefficientBits = 12
)

// These bytes turn SHAKE256 into the functions F, G and H (Algorithms 8 to 10).
const (
	hashF = iota
	hashG
	hashH
)

func hash(function byte, size int, parts ...[]byte) []byte {
	h, out := sha3.NewSHAKE256(), make([]byte, size)
	h.Write([]byte{function})
	for _, part := range parts {
		h.Write(part)
	}
	h.Read(out)
	return out
}

func (s *scheme) PublicKeySize() int  { return s.n * coefficientBits / 8 }
func (s *scheme) CiphertextSize() int { return s.PublicKeySize() }

// encode is Encode_q (Algorithm 6).
func (s *scheme) encode(p []uint32) []byte {
	return packing.Append(make([]byte, 0, s.PublicKeySize()), p, coefficientBits)
}

// decode is Decode_q (Algorithm 7), for input from the network.
func (s *scheme) decode(p []uint32, what string, b []byte) error {
	if len(b) != s.PublicKeySize() {
		return fmt.Errorf("ntruplus: %s %s is %d bytes, want %d", s.name, what, len(b), s.PublicKeySize())
	}
	if !packing.Read(p, b, coefficientBits, q) {
		return fmt.Errorf("ntruplus: %s %s has a coefficient that is not below %d", s.name, what, q)
	}
	return nil
}

type privateKey struct {
	*scheme
	public, publicHash []byte
	f, hInverse        poly // both transformed
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

func (s *scheme) GenerateKey() (hybrid.PrivateKey, error) { return s.generateKey(randomBytes), nil }

// generateKey is Gen (Algorithm 11).
func (s *scheme) generateKey(random func(int) []byte) *privateKey {
	var polys [3]poly
	key := &privateKey{scheme: s}
	f, g, inverse, h := key.f[:s.n], polys[0][:s.n], polys[1][:s.n], polys[2][:s.n]
	s.sampleInvertible(f, inverse, 1, random)
	copy(h, inverse)
	s.sampleInvertible(g, inverse, 0, random)
	s.ring().mul(h, h, g)
	s.ring().mul(key.hInverse[:s.n], f, inverse)
	key.public = s.encode(h)
	key.publicHash = hash(hashF, seedSize, key.public)
	return key
}

// sampleInvertible sets p to the transform of 3p′ + constant, for a small p′. The number
// of tries tells only of candidates that were thrown away, each of which had its own seed.
func (s *scheme) sampleInvertible(p, inverse []uint32, constant uint32, random func(int) []byte) {
	for {
		cbd(p, sha3.SumSHAKE256(random(seedSize), s.n/4))
		for i := range p {
			p[i] *= 3
		}
		p[0] += constant
		s.ring().ntt(p)
		if s.ring().invert(inverse, p) {
			return
		}
	}
}

func (s *scheme) Encapsulate(publicKey []byte) (sharedKey, ciphertext []byte, err error) {
	return s.encapsulate(publicKey, randomBytes(s.n/8))
}

// encapsulate is Encap (Algorithm 12).
func (s *scheme) encapsulate(publicKey, message []byte) (sharedKey, ciphertext []byte, err error) {
	var polys [3]poly
	c, r, m := polys[0][:s.n], polys[1][:s.n], polys[2][:s.n]
	if err := s.decode(c, "public key", publicKey); err != nil {
		return nil, nil, err
	}
	sharedKey = s.derive(r, message, hash(hashF, seedSize, publicKey))
	pad := hash(hashG, s.n/4, s.encode(r))
	subtle.XORBytes(pad, pad, message) // with the next line, Encode (Algorithm 4)
	cbd(m, pad)
	s.ring().ntt(m)
	s.ring().mul(c, c, r)
	for i := range c {
		c[i] = reduce(c[i] + m[i])
	}
	return sharedKey, s.encode(c), nil
}

// derive returns the secret of a message, and sets r to the transform of its randomness.
func (s *scheme) derive(r []uint32, message, publicHash []byte) (sharedKey []byte) {
	derived := hash(hashH, seedSize+s.n/4, message, publicHash)
	cbd(r, derived[seedSize:])
	s.ring().ntt(r)
	return derived[:seedSize:seedSize]
}

func (k *privateKey) PublicKey() []byte { return k.public }

// Format keeps the private key out of logs.
func (k *privateKey) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "%s private key", k.name) }

// Decapsulate is Decap (Algorithm 13). Where that returns ⊥, this returns a random secret and
// no error. The handshake then ends as with any wrong secret, by the same alert at the same time.
func (k *privateKey) Decapsulate(ciphertext []byte) ([]byte, error) {
	var polys [3]poly
	c, m, r := polys[0][:k.n], polys[1][:k.n], polys[2][:k.n]
	if err := k.decode(c, "ciphertext", ciphertext); err != nil {
		return nil, err
	}
	ring := k.ring()
	ring.mul(m, c, k.f[:k.n])
	ring.inverseNTT(m)
	for i := range m {
		m[i] = centredMod3(m[i])
	}
	copy(r, m)
	ring.ntt(r)
	for i := range r {
		r[i] = reduce(c[i] + q - r[i])
	}
	ring.mul(r, r, k.hInverse[:k.n])
	recovered := k.encode(r)

	message, valid := unpad(m, hash(hashG, k.n/4, recovered))
	sharedKey := k.derive(r, message, k.publicHash)
	valid &= subtle.ConstantTimeCompare(recovered, k.encode(r))
	subtle.ConstantTimeCopy(1-valid, sharedKey, randomBytes(seedSize))
	return sharedKey, nil
}
