package hybrid

import (
	"fmt"

	"github.com/cloudflare/circl/kem"

	"github.com/hybridtls/hybridtls/internal/asm/avx"
)

// FromCircl adapts any of circl's key encapsulation mechanisms.
func FromCircl(scheme kem.Scheme) KEM { return &circlKEM{scheme} }

type circlKEM struct{ scheme kem.Scheme }

func (c *circlKEM) PublicKeySize() int  { return c.scheme.PublicKeySize() }
func (c *circlKEM) CiphertextSize() int { return c.scheme.CiphertextSize() }

func (c *circlKEM) GenerateKey() (PrivateKey, error) {
	defer avx.Clear()
	public, private, err := c.scheme.GenerateKeyPair()
	if err != nil {
		return nil, c.wrap(err)
	}
	encoded, err := public.MarshalBinary()
	if err != nil {
		return nil, c.wrap(err)
	}
	return &circlKey{c, private, encoded}, nil
}

func (c *circlKEM) Encapsulate(publicKey []byte) (sharedKey, ciphertext []byte, err error) {
	defer avx.Clear()
	if len(publicKey) != c.PublicKeySize() {
		return nil, nil, sizeError("public key", publicKey, c.PublicKeySize())
	}
	// For ML-KEM this is also the modulus check of FIPS 203, Section 7.2.
	public, err := c.scheme.UnmarshalBinaryPublicKey(publicKey)
	if err != nil {
		return nil, nil, c.wrap(err)
	}
	ciphertext, sharedKey, err = c.scheme.Encapsulate(public) // the reverse of our order
	if err != nil {
		return nil, nil, c.wrap(err)
	}
	return sharedKey, ciphertext, nil
}

func (c *circlKEM) wrap(err error) error { return fmt.Errorf("hybrid: %s: %w", c.scheme.Name(), err) }

type circlKey struct {
	kem     *circlKEM
	private kem.PrivateKey
	public  []byte
}

func (k *circlKey) PublicKey() []byte { return k.public }

// Format keeps the private key out of logs.
func (k *circlKey) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "%s private key", k.kem.scheme.Name()) }

func (k *circlKey) Decapsulate(ciphertext []byte) ([]byte, error) {
	defer avx.Clear()
	if len(ciphertext) != k.kem.CiphertextSize() {
		return nil, sizeError("ciphertext", ciphertext, k.kem.CiphertextSize())
	}
	sharedKey, err := k.kem.scheme.Decapsulate(k.private, ciphertext)
	if err != nil {
		return nil, k.kem.wrap(err)
	}
	return sharedKey, nil
}
