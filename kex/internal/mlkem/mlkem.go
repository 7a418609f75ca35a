// Package mlkem is ML-KEM for machines that have kernels for it. Comments cite FIPS 203.
//
// It is correct everywhere, but slow unless [Accelerated] is true. The kernels are
// the functions of generic.go, and another machine needs only its own versions of those.
package mlkem

import (
	"crypto/rand"
	"crypto/sha3"
	"crypto/subtle"
	"fmt"
	"sync"

	"github.com/hybridtls/hybridtls/hybrid"
)

// A Scheme is a parameter set (Table 2). It is a [hybrid.KEM].
type Scheme struct {
	name            string
	k, eta1, du, dv int
}

// These are the three parameter sets.
var (
	MLKEM512  = &Scheme{"ML-KEM-512", 2, 3, 10, 4}
	MLKEM768  = &Scheme{"ML-KEM-768", 3, 2, 10, 4}
	MLKEM1024 = &Scheme{"ML-KEM-1024", 4, 2, 11, 5}
)

func (s *Scheme) PublicKeySize() int  { return encodedSize*s.k + 32 }
func (s *Scheme) CiphertextSize() int { return 32 * (s.du*s.k + s.dv) }

// A privateKey is a decapsulation key, expanded. It lacks H(ek), which
// decapsulation computes beside J at no cost.
type privateKey struct {
	scheme *Scheme
	ek     []byte
	encryptionKey
	secret []poly
	z      [32]byte
	memory *[]poly // of all those polynomials, or nil once the key is erased
}

// spareMemory has what erased keys have left, by k. It is zero when idle.
var spareMemory [maxK + 1]sync.Pool

func (s *Scheme) newPrivateKey(z []byte) *privateKey {
	memory, ok := spareMemory[s.k].Get().(*[]poly)
	if !ok {
		memory = new(make([]poly, s.k*(s.k+2)))
	}
	polys := *memory
	return &privateKey{scheme: s, secret: polys[:s.k], encryptionKey: encryptionKey{polys[2*s.k:], polys[s.k : 2*s.k]}, z: [32]byte(z), memory: memory}
}

// Erase ends the key's use, and leaves its memory to the next key.
func (k *privateKey) Erase() {
	if memory := k.memory; memory != nil {
		*k = privateKey{scheme: k.scheme, ek: k.ek}
		clear(*memory)
		spareMemory[k.scheme.k].Put(memory)
	}
}

// GenerateKey is ML-KEM.KeyGen (Algorithm 19).
func (s *Scheme) GenerateKey() (hybrid.PrivateKey, error) {
	var seed [64]byte
	rand.Read(seed[:])
	return s.deriveKey(seed[:32], seed[32:]), nil
}

// deriveKey is ML-KEM.KeyGen_internal (Algorithm 16).
func (s *Scheme) deriveKey(d, z []byte) *privateKey {
	w := newWorkspace()
	defer w.release()
	key := s.newPrivateKey(z)
	rho, sigma := w.hashG(d, []byte{byte(s.k)})
	key.ek = s.generate(w, key.encryptionKey, key.secret, rho[:], sigma[:])
	return key
}

// hashG is the function G, of a followed by b.
func (w *workspace) hashG(a, b []byte) (first, second [32]byte) {
	sum := sha3.Sum512(append(append(w.text[:0], a...), b...))
	return [32]byte(sum[:32]), [32]byte(sum[32:])
}

// Encapsulate is ML-KEM.Encaps (Algorithm 20), with the checks of Section 7.2.
func (s *Scheme) Encapsulate(ek []byte) (sharedKey, ciphertext []byte, err error) {
	var m [32]byte
	rand.Read(m[:])
	return s.encapsulate(ek, m[:])
}

// encapsulate is ML-KEM.Encaps_internal (Algorithm 17).
func (s *Scheme) encapsulate(ek, m []byte) (sharedKey, ciphertext []byte, err error) {
	if len(ek) != s.PublicKeySize() {
		return nil, nil, fmt.Errorf("mlkem: %s public key is %d bytes, want %d", s.name, len(ek), s.PublicKeySize())
	}
	w := newWorkspace()
	defer w.release()
	key := encryptionKey{w.matrix[:s.k*s.k], w.t[:s.k]}
	if !w.decodeVector(key.t, ek) {
		return nil, nil, fmt.Errorf("mlkem: %s public key has a coefficient that is not below %d", s.name, q)
	}
	tasks := append(make([]task, 0, 1+maxK*maxK), hashH(&w.h, ek))
	w.sponges.run(s.sampleMatrix(w, tasks, key.transposed, ek[encodedSize*s.k:]))
	shared, r := w.hashG(m, w.h[:])
	return shared[:], s.encrypt(w, make([]byte, 0, s.CiphertextSize()), key, m, r[:]), nil
}

func (k *privateKey) PublicKey() []byte { return k.ek }

// Format keeps the private key out of logs.
func (k *privateKey) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "%s private key", k.scheme.name) }

// Decapsulate is ML-KEM.Decaps (Algorithms 21 and 18). A ciphertext that was not
// made for this key gives a secret that its sender cannot know, and no error.
func (k *privateKey) Decapsulate(c []byte) ([]byte, error) {
	s := k.scheme
	if len(c) != s.CiphertextSize() {
		return nil, fmt.Errorf("mlkem: %s ciphertext is %d bytes, want %d", s.name, len(c), s.CiphertextSize())
	}
	if k.memory == nil {
		return nil, fmt.Errorf("mlkem: this %s key has already served a handshake", s.name)
	}
	w := newWorkspace()
	defer w.release()
	result := make([]byte, 32)
	w.sponges.run([]task{hashH(&w.h, k.ek), shake256(result, append(append(w.text[:0], k.z[:]...), c...))})
	m := s.decrypt(w, make([]byte, 0, 32), k.secret, c)
	shared, r := w.hashG(m, w.h[:])
	again := s.encrypt(w, w.text[:0], k.encryptionKey, m, r[:])
	subtle.ConstantTimeCopy(subtle.ConstantTimeCompare(c, again), result, shared[:])
	return result, nil
}
