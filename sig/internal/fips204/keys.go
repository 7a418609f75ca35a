package fips204

import (
	"bytes"
	"crypto/subtle"
	"slices"
)

// A publicKey keeps all that verification needs and no signature changes.
type publicKey struct {
	*Set
	encoded []byte
	tr      [64]byte
	matrix  []poly // each row of Â, followed by that row's transform of -t₁·2ᵈ
}

func (k *publicKey) Bytes() []byte    { return k.encoded }
func (k *publicKey) row(i int) []poly { return k.matrix[i*(k.l+1):][:k.l+1] }

// withMatrix returns a public key that still needs setEncoding.
func (s *Set) withMatrix(rho []byte) *publicKey {
	k := &publicKey{Set: s, matrix: make([]poly, s.k*(s.l+1))}
	k.expandAVarTime(rho)
	return k
}

// setEncoding is pkDecode (Algorithm 23).
func (k *publicKey) setEncoding(encoded []byte) {
	k.encoded = encoded
	hash(k.tr[:], encoded)
	var buffer packed
	rest := encoded[SeedSize:]
	for i := range k.k {
		t := &k.row(i)[k.l]
		unpack(t, stage(&buffer, &rest, t1Bits), 0, t1Bits)
		for j := range t {
			t[j] <<= dropped
		}
		ntt(t)
	}
}

func (s *Set) newPublicKey(encoded []byte) *publicKey {
	k := s.withMatrix(encoded[:SeedSize])
	k.setEncoding(bytes.Clone(encoded))
	return k
}

// A privateKey keeps the transforms of its secrets.
type privateKey struct {
	*publicKey
	expanded   []byte
	key        []byte // K
	s1, s2, t0 []poly
}

func (k *privateKey) Public() PublicKey { return k.publicKey }
func (k *privateKey) Expanded() []byte  { return k.expanded }

// deriveKey is ML-DSA.KeyGen_internal (Algorithm 6).
func (s *Set) deriveKey(seed []byte) *privateKey {
	var seeds [128]byte
	defer clear(seeds[:])
	hash(seeds[:], seed, []byte{byte(s.k), byte(s.l)})
	secrets := make([]poly, s.l+s.k)
	s.expandS(secrets, seeds[32:96])
	return s.completeKey(seeds[:32], seeds[96:], secrets)
}

// completeKey computes the rest of a key from ρ, K, s₁ and s₂, and encodes it by Algorithms 22 and 24.
func (s *Set) completeKey(rho, key []byte, secrets []poly) *privateKey {
	k := &privateKey{publicKey: s.withMatrix(rho), s1: secrets[:s.l], s2: secrets[s.l:], t0: make([]poly, s.k)}
	public := append(make([]byte, 0, s.PublicKeySize()), rho...)
	tail := make([]byte, 0, s.PrivateKeySize())
	for i := range secrets {
		tail = appendPacked(tail, &secrets[i], s.eta, s.etaBits())
	}
	for i := range k.s1 {
		ntt(&k.s1[i])
	}
	for i := range k.t0 {
		t := &k.t0[i]
		innerProduct(t, k.s1, k.row(i))
		inverseNTT(t)
		add(t, &k.s2[i])
		var minusT1 poly
		for j, x := range t { // Power2Round (Algorithm 35)
			t1 := (x + t0Top - 1) >> dropped
			minusT1[j], t[j] = -t1, x-t1<<dropped
		}
		public = appendPacked(public, &minusT1, 0, t1Bits)
		tail = appendPacked(tail, t, t0Top, dropped)
		ntt(t)
		ntt(&k.s2[i])
	}
	k.setEncoding(public)
	k.expanded = slices.Concat(rho, key, k.tr[:], tail)
	k.key = k.expanded[SeedSize : 2*SeedSize]
	return k
}

// decodeKey is skDecode (Algorithm 25). It returns nil unless s₁ and s₂ are
// in range, and tr and t₀ are the ones that follow from them.
func (s *Set) decodeKey(expanded []byte) *privateKey {
	var buffer packed
	secrets, rest := make([]poly, s.l+s.k), expanded[128:]
	for i := range secrets {
		unpackGeneric(&secrets[i], stage(&buffer, &rest, s.etaBits()), s.eta, s.etaBits())
		if reaches(&secrets[i], s.eta+1) {
			return nil
		}
	}
	k := s.completeKey(expanded[:SeedSize], expanded[SeedSize:2*SeedSize], secrets)
	if subtle.ConstantTimeCompare(k.expanded, expanded) != 1 {
		return nil
	}
	return k
}
