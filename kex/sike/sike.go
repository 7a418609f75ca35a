package sike

import (
	"crypto/rand"
	"crypto/sha3"
	"crypto/subtle"
	"fmt"
	"slices"
	"sync"

	"github.com/hybridtls/hybridtls/kex/sike/internal/field"
	"github.com/hybridtls/hybridtls/kex/sike/internal/sidh"
)

// A Scheme is one parameter set of SIKE. It is safe for concurrent use.
type Scheme struct {
	name       string
	secretSize int // also of the message m and of the rejection secret s
	compressed bool
	params     *sidh.Params
	build      func(*sidh.Params) sidh.Exchange

	once  sync.Once
	built sidh.Exchange
}

var (
	p434 = Scheme{name: "SIKEp434", secretSize: 16, params: &sidh.P434, build: sidh.NewPlain[field.P434]}
	p503 = Scheme{name: "SIKEp503", secretSize: 24, params: &sidh.P503, build: sidh.NewPlain[field.P503]}
	p610 = Scheme{name: "SIKEp610", secretSize: 24, params: &sidh.P610, build: sidh.NewPlain[field.P610]}
	p751 = Scheme{name: "SIKEp751", secretSize: 32, params: &sidh.P751, build: sidh.NewPlain[field.P751]}

	p434Compressed = Scheme{name: "SIKEp434_compressed", secretSize: 16, compressed: true, params: &sidh.P434, build: sidh.NewCompressed[field.P434]}
	p503Compressed = Scheme{name: "SIKEp503_compressed", secretSize: 24, compressed: true, params: &sidh.P503, build: sidh.NewCompressed[field.P503]}
	p610Compressed = Scheme{name: "SIKEp610_compressed", secretSize: 24, compressed: true, params: &sidh.P610, build: sidh.NewCompressed[field.P610]}
	p751Compressed = Scheme{name: "SIKEp751_compressed", secretSize: 32, compressed: true, params: &sidh.P751, build: sidh.NewCompressed[field.P751]}
)

// P434 returns SIKEp434: keys of 330 bytes, ciphertexts of 346.
func P434() *Scheme { return &p434 }

// P503 returns SIKEp503: keys of 378 bytes, ciphertexts of 402.
func P503() *Scheme { return &p503 }

// P610 returns SIKEp610: keys of 462 bytes, ciphertexts of 486.
func P610() *Scheme { return &p610 }

// P751 returns SIKEp751: keys of 564 bytes, ciphertexts of 596.
func P751() *Scheme { return &p751 }

// P434Compressed returns SIKEp434_compressed: keys of 197 bytes, ciphertexts of 236.
func P434Compressed() *Scheme { return &p434Compressed }

// P503Compressed returns SIKEp503_compressed: keys of 225 bytes, ciphertexts of 280.
func P503Compressed() *Scheme { return &p503Compressed }

// P610Compressed returns SIKEp610_compressed: keys of 274 bytes, ciphertexts of 336.
func P610Compressed() *Scheme { return &p610Compressed }

// P751Compressed returns SIKEp751_compressed: keys of 335 bytes, ciphertexts of 410.
func P751Compressed() *Scheme { return &p751Compressed }

func (s *Scheme) exchange() sidh.Exchange {
	s.once.Do(func() { s.built = s.build(s.params) })
	return s.built
}

// String returns the set's name, such as "SIKEp434_compressed".
func (s *Scheme) String() string { return s.name }

// PublicKeySize returns the length of a public key in bytes.
func (s *Scheme) PublicKeySize() int { return s.exchange().Sizes().PublicKey }

// CiphertextSize returns the length of a ciphertext in bytes.
func (s *Scheme) CiphertextSize() int { return s.exchange().Sizes().C0 + s.secretSize }

func (s *Scheme) checkSize(what string, b []byte, want int) error {
	if len(b) != want {
		return fmt.Errorf("sike: %s %s is %d bytes, want %d", s, what, len(b), want)
	}
	return nil
}

// Encapsulate returns a fresh secret and the ciphertext that carries it. A
// malformed public key is an error.
func (s *Scheme) Encapsulate(publicKey []byte) (sharedKey, ciphertext []byte, err error) {
	return s.encapsulate(publicKey, randomBytes(s.secretSize))
}

func (s *Scheme) encapsulate(publicKey, m []byte) (sharedKey, ciphertext []byte, err error) {
	if err := s.checkSize("public key", publicKey, s.PublicKeySize()); err != nil {
		return nil, nil, err
	}
	c0, j, err := s.exchange().Send(publicKey, s.coins(m, publicKey))
	if err != nil {
		return nil, nil, fmt.Errorf("sike: invalid %s public key: %w", s, err)
	}
	ciphertext = slices.Concat(c0, mask(m, j))
	return hash(s.secretSize, m, ciphertext), ciphertext, nil
}

func (s *Scheme) coins(m, publicKey []byte) []byte {
	return hash(s.exchange().Sizes().Coins, m, publicKey)
}

// mask encrypts or decrypts m under the shared j-invariant.
func mask(m, j []byte) []byte {
	masked := hash(len(m), j)
	subtle.XORBytes(masked, masked, m)
	return masked
}

func hash(size int, parts ...[]byte) []byte {
	h := sha3.NewSHAKE256()
	for _, part := range parts {
		h.Write(part)
	}
	sum := make([]byte, size)
	h.Read(sum)
	return sum
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}
