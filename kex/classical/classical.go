// Package classical has the elliptic-curve groups of RFC 8446. None of them is
// post-quantum. The KEM of each is the classical half for [hybrid.Combine].
package classical

import (
	"crypto/ecdh"
	"crypto/tls"
	"fmt"

	"github.com/hybridtls/hybridtls/hybrid"
)

// X25519 returns the group x25519.
func X25519() hybrid.Group { return x25519Curve.group(tls.X25519) }

// X448 returns the group x448.
func X448() hybrid.Group { return x448Curve.group(0x001E) }

// P256 returns the group P-256, also known as secp256r1.
func P256() hybrid.Group { return p256Curve.group(tls.CurveP256) }

// P384 returns the group P-384, also known as secp384r1.
func P384() hybrid.Group { return p384Curve.group(tls.CurveP384) }

// P521 returns the group P-521, also known as secp521r1.
func P521() hybrid.Group { return p521Curve.group(tls.CurveP521) }

var (
	x25519Curve = &curve{"x25519", 32, generateX25519}
	x448Curve   = &curve{"x448", 56, generateX448}
	p256Curve   = &curve{"P-256", 65, generateNIST(ecdh.P256)}
	p384Curve   = &curve{"P-384", 97, generateNIST(ecdh.P384)}
	p521Curve   = &curve{"P-521", 133, generateNIST(ecdh.P521)}
)

// A curve is Diffie-Hellman seen as a KEM: the ciphertext is the public key of
// a second, fresh scalar.
type curve struct {
	name     string
	size     int
	generate func() (scalar, error)
}

// A scalar is a private key together with its point. It is safe for concurrent use once point has returned.
type scalar interface {
	point() []byte

	// times multiplies a point of the right length. It fails if the point is
	// not on the curve or the result is the identity.
	times(point []byte) (secret []byte, ok bool)
}

func (c *curve) group(id tls.CurveID) hybrid.Group {
	return hybrid.Group{ID: id, Name: c.name, KEM: c, Class: hybrid.Classical}
}

func (c *curve) PublicKeySize() int  { return c.size }
func (c *curve) CiphertextSize() int { return c.size }

func (c *curve) GenerateKey() (hybrid.PrivateKey, error) {
	s, err := c.generate()
	if err != nil {
		return nil, err
	}
	return &privateKey{c, s, s.point()}, nil
}

func (c *curve) Encapsulate(publicKey []byte) (sharedKey, ciphertext []byte, err error) {
	s, err := c.generate()
	if err != nil {
		return nil, nil, err
	}
	if sharedKey, err = c.agree(s, publicKey); err != nil {
		return nil, nil, err
	}
	return sharedKey, s.point(), nil
}

func (c *curve) agree(s scalar, point []byte) ([]byte, error) {
	if len(point) != c.size {
		return nil, fmt.Errorf("classical: %s share is %d bytes, want %d", c.name, len(point), c.size)
	}
	// A low-order share forces the secret to zero whatever our scalar is
	// (RFC 8446, Section 7.4.2).
	secret, ok := s.times(point)
	if !ok {
		return nil, fmt.Errorf("classical: %s share is not on the curve, or has low order", c.name)
	}
	return secret, nil
}

type privateKey struct {
	curve  *curve
	scalar scalar
	public []byte
}

func (k *privateKey) PublicKey() []byte { return k.public }

func (k *privateKey) Decapsulate(ciphertext []byte) ([]byte, error) {
	return k.curve.agree(k.scalar, ciphertext)
}

// Format keeps the scalar out of logs.
func (k *privateKey) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "%s private key", k.curve.name) }
