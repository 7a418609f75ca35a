package falcon

import (
	"bytes"
	"crypto"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"

	"github.com/hybridtls/hybridtls/sig/falcon/internal/modq"
)

var (
	errEmptyKey   = errors.New("falcon: key is nil or was not made by a Scheme")
	errInvalidKey = errors.New("falcon: private key is damaged: it is not a basis of an NTRU lattice")
	errWeakKey    = errors.New("falcon: private key is outside Falcon's bounds, so its signatures would reveal it")
)

// A PublicKey is a valid public key of one [Scheme]. It is safe for concurrent use.
type PublicKey struct {
	scheme  *Scheme
	encoded []byte
	h       modq.NTTPoly
}

// NewPublicKey decodes a public key of 897 or 1793 bytes.
func (s *Scheme) NewPublicKey(b []byte) (*PublicKey, error) {
	if err := checkFrame("public key", b, s.publicKeySize(), publicKeyHeader+s.logn); err != nil {
		return nil, err
	}
	h := make(modq.Poly, s.n())
	if !unpackModQ(h, b[1:]) {
		return nil, fmt.Errorf("falcon: public key has a coefficient that is not below %d", modq.Q)
	}
	return &PublicKey{s, bytes.Clone(b), h.NTT()}, nil
}

func checkFrame(what string, b []byte, size, header int) error {
	if len(b) != size {
		return fmt.Errorf("falcon: %s is %d bytes, want %d", what, len(b), size)
	}
	if int(b[0]) != header {
		return fmt.Errorf("falcon: %s does not start with the byte %#02x", what, header)
	}
	return nil
}

// Bytes returns the encoding that [Scheme.NewPublicKey] reads.
func (k *PublicKey) Bytes() []byte { return bytes.Clone(k.encoded) }

// Equal reports whether x is the same key of the same scheme.
func (k *PublicKey) Equal(x crypto.PublicKey) bool {
	return k.scheme.Accepts(x) && bytes.Equal(k.encoded, x.(*PublicKey).encoded)
}

// A PrivateKey is a valid private key of one [Scheme], expanded for signing.
// It is a [crypto.Signer], and is safe for concurrent use.
type PrivateKey struct {
	public *PublicKey
	// Behind a pointer, which fmt does not follow even where it cannot call Format.
	secret *secret
}

type secret struct {
	encoded []byte
	*trapdoor
}

// A basis holds the rows (g, −f) and (G, −F) of a lattice, with f·G − g·F = q
// (Section 3.4.2).
type basis struct{ f, g, F, G []int8 }

func newBasis(n int) basis {
	all := make([]int8, 4*n)
	return basis{all[:n], all[n : 2*n], all[2*n : 3*n], all[3*n:]}
}

// NewPrivateKey decodes a private key of 1281 or 2305 bytes, checks that it is
// safe to sign with, and derives its public key.
func (s *Scheme) NewPrivateKey(b []byte) (*PrivateKey, error) {
	if err := checkFrame("private key", b, s.privateKeySize(), privateKeyHeader+s.logn); err != nil {
		return nil, err
	}
	key := newBasis(s.n())
	size := s.n() * s.fgBits / 8
	if !unpackSigned(key.f, b[1:], s.fgBits) ||
		!unpackSigned(key.g, b[1+size:], s.fgBits) ||
		!unpackSigned(key.F, b[1+2*size:], bigFBits) {
		return nil, errors.New("falcon: private key has a coefficient out of range")
	}

	// The encoding omits G (Section 3.11.5). Modulo q, h = g/f and G = h·F.
	h, ok := publicPoly(key.f, key.g)
	if !ok {
		return nil, errInvalidKey
	}
	G := modq.From(make(modq.Poly, s.n()), key.F).NTT()
	G.Mul(h)
	if !G.Inverse().Small(key.G) {
		return nil, errInvalidKey
	}
	return s.newPrivateKey(key, h)
}

// publicPoly returns h = g/f (Algorithm 4, line 9), or false if f has no inverse
// modulo q (Algorithm 5, line 7).
func publicPoly(f, g []int8) (modq.NTTPoly, bool) {
	h := modq.From(make(modq.Poly, len(g)), g).NTT()
	return h, h.Div(modq.From(make(modq.Poly, len(f)), f).NTT())
}

func (s *Scheme) newPrivateKey(key basis, h modq.NTTPoly) (*PrivateKey, error) {
	t, err := s.expand(key)
	if err != nil {
		return nil, err
	}
	public := append(make([]byte, 0, s.publicKeySize()), byte(publicKeyHeader+s.logn))
	public = pack(public, append(modq.NTTPoly(nil), h...).Inverse(), hBits)

	private := append(make([]byte, 0, s.privateKeySize()), byte(privateKeyHeader+s.logn))
	private = pack(private, key.f, s.fgBits)
	private = pack(private, key.g, s.fgBits)
	private = pack(private, key.F, bigFBits)
	return &PrivateKey{&PublicKey{s, public, h}, &secret{private, t}}, nil
}

// Public returns the key's [*PublicKey].
func (k *PrivateKey) Public() crypto.PublicKey {
	if k == nil {
		return (*PublicKey)(nil)
	}
	return k.public
}

// Bytes returns the encoding that [Scheme.NewPrivateKey] reads.
func (k *PrivateKey) Bytes() []byte {
	if k.secret == nil {
		return nil
	}
	return bytes.Clone(k.secret.encoded)
}

// Equal reports, in constant time, whether x is the same key of the same scheme.
func (k *PrivateKey) Equal(x crypto.PrivateKey) bool {
	other, ok := x.(*PrivateKey)
	return ok && k.public != nil && k.public.scheme.Accepts(other.Public()) &&
		subtle.ConstantTimeCompare(k.secret.encoded, other.secret.encoded) == 1
}

// Format prints a fixed text under every verb, to keep the key out of logs.
func (PrivateKey) Format(f fmt.State, _ rune) { io.WriteString(f, "falcon.PrivateKey") }
