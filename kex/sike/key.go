package sike

import (
	"crypto/subtle"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/kex/sike/internal/sidh"
)

// A PrivateKey is the type of the keys that a [Scheme] returns. It is safe for
// concurrent use.
type PrivateKey struct {
	scheme *Scheme
	spent  *atomic.Bool // shared with any copy of the key

	// secrets returns s, which stands in for m when a ciphertext is bad, and the
	// rest of the key. Package fmt cannot look into a function, even where it
	// does not call Format.
	secrets func() (rejection []byte, key sidh.Key)
}

// GenerateKey returns a fresh [*PrivateKey].
func (s *Scheme) GenerateKey() (hybrid.PrivateKey, error) {
	key, err := s.generateKey(randomBytes)
	if err != nil {
		return nil, err
	}
	return key, nil
}

// generateKey makes the two draws that the known answers depend on.
func (s *Scheme) generateKey(draw func(n int) []byte) (*PrivateKey, error) {
	rejection := draw(s.secretSize)
	key, err := s.exchange().NewKey(draw(s.exchange().Sizes().Scalar))
	if err != nil {
		return nil, fmt.Errorf("sike: generating a %s key: %w", s, err)
	}
	return &PrivateKey{s, new(atomic.Bool), func() ([]byte, sidh.Key) { return rejection, key }}, nil
}

// NewPrivateKey returns the [*PrivateKey] with the given round-3 encoding. It
// checks that the parts belong together, which takes as long as generating a key.
//
// The limit of one decapsulation for a compressed key holds for the result, and
// cannot hold across several loads of the same bytes: that is up to the caller.
func (s *Scheme) NewPrivateKey(encoded []byte) (hybrid.PrivateKey, error) {
	sizes := s.exchange().Sizes()
	if err := s.checkSize("private key", encoded, s.secretSize+sizes.Scalar+sizes.PublicKey+sizes.Kernel); err != nil {
		return nil, err
	}
	rest := encoded
	key, err := s.generateKey(func(n int) (part []byte) {
		part, rest = slices.Clone(rest[:n]), rest[n:]
		return part
	})
	if err != nil {
		return nil, err
	}
	if subtle.ConstantTimeCompare(key.Bytes(), encoded) == 0 {
		return nil, fmt.Errorf("sike: invalid %s private key: its scalar is out of range or does not give its public key", s)
	}
	return key, nil
}

// Bytes returns the round-3 encoding of the private key.
func (k *PrivateKey) Bytes() []byte {
	rejection, key := k.secrets()
	return slices.Concat(rejection, key.Scalar, key.Public, key.Kernel)
}

// PublicKey returns the encoded public key.
func (k *PrivateKey) PublicKey() []byte {
	_, key := k.secrets()
	return slices.Clone(key.Public)
}

// Format keeps the private key out of logs.
func (k PrivateKey) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "%s private key", k.scheme) }

// Decapsulate returns the secret that ciphertext carries. A bad ciphertext of the
// right length gives an unrelated secret and no error.
//
// A key of a compressed set decapsulates once and then returns an error, because
// its check of the ciphertext could give the key away over many attempts.
func (k *PrivateKey) Decapsulate(ciphertext []byte) (sharedKey []byte, err error) {
	s := k.scheme
	if err := s.checkSize("ciphertext", ciphertext, s.CiphertextSize()); err != nil {
		return nil, err
	}
	if s.compressed && k.spent.Swap(true) {
		return nil, fmt.Errorf("sike: a %s key decapsulates only once; generate a new one", s)
	}
	rejection, key := k.secrets()
	split := len(ciphertext) - s.secretSize
	m := make([]byte, s.secretSize)
	ok := s.exchange().Receive(key, ciphertext[:split], func(j []byte) []byte {
		m = mask(ciphertext[split:], j)
		return s.coins(m, key.Public)
	})
	subtle.ConstantTimeCopy(int(ok^1), m, rejection)
	return hash(s.secretSize, m, ciphertext), nil
}
