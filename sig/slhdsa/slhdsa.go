// Package slhdsa is SLH-DSA (FIPS 205) for X.509 (RFC 9909), on circl's
// implementation. It rests on a hash function alone, which suits a root that
// must last. Its signatures are large and slow to make, so its keys are for CAs
// only, and never sign a handshake. It signs in the hedged mode, with an empty context.
package slhdsa

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"encoding/asn1"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/cloudflare/circl/sign/slhdsa"
	"github.com/cloudflare/circl/xof"

	"github.com/hybridtls/hybridtls/sig"
)

// All returns the twelve parameter sets, and then their pre-hash forms.
func All() []sig.X509Scheme {
	list := make([]sig.X509Scheme, len(schemes))
	for i, s := range schemes {
		list[i] = s
	}
	return list
}

// Named returns the scheme with a name such as "slhdsa_sha2_128s" or
// "hashslhdsa_shake_256f", or nil.
func Named(name string) sig.X509Scheme {
	for _, s := range schemes {
		if s.name == name {
			return s
		}
	}
	return nil
}

var schemes = func() (list []*scheme) {
	sets := []struct { // in the order of their OIDs and code points
		id      slhdsa.ID
		preHash preHasher
	}{
		{slhdsa.SHA2_128s, hashed(crypto.SHA256)}, {slhdsa.SHA2_128f, hashed(crypto.SHA256)},
		{slhdsa.SHA2_192s, hashed(crypto.SHA512)}, {slhdsa.SHA2_192f, hashed(crypto.SHA512)},
		{slhdsa.SHA2_256s, hashed(crypto.SHA512)}, {slhdsa.SHA2_256f, hashed(crypto.SHA512)},
		{slhdsa.SHAKE_128s, shaken(xof.SHAKE128)}, {slhdsa.SHAKE_128f, shaken(xof.SHAKE128)},
		{slhdsa.SHAKE_192s, shaken(xof.SHAKE256)}, {slhdsa.SHAKE_192f, shaken(xof.SHAKE256)},
		{slhdsa.SHAKE_256s, shaken(xof.SHAKE256)}, {slhdsa.SHAKE_256f, shaken(xof.SHAKE256)},
	}
	list = make([]*scheme, 2*len(sets))
	for i, set := range sets {
		name := strings.ToLower(strings.NewReplacer("SLH-DSA", "slhdsa", "-", "_").Replace(set.id.String()))
		list[i] = &scheme{name, 0x0911 + i, 20 + i, set.id, nil} // draft-reddy-tls-slhdsa's code points
		list[len(sets)+i] = &scheme{"hash" + name, 0xFFC0 + i, 35 + i, set.id, set.preHash}
	}
	return list
}()

type preHasher func() (*slhdsa.PreHash, error)

func hashed(h crypto.Hash) preHasher {
	return func() (*slhdsa.PreHash, error) { return slhdsa.NewPreHashWithHash(h) }
}

func shaken(x xof.ID) preHasher {
	return func() (*slhdsa.PreHash, error) { return slhdsa.NewPreHashWithXof(x) }
}

type scheme struct {
	name    string
	code    int
	arc     int // under 2.16.840.1.101.3.4.3
	id      slhdsa.ID
	preHash preHasher // nil for the pure form
}

func (s *scheme) Name() string                   { return s.name }
func (s *scheme) CodePoint() tls.SignatureScheme { return tls.SignatureScheme(s.code) }
func (s *scheme) PostQuantum() bool              { return true }
func (s *scheme) CAOnly() bool                   { return true }

func (s *scheme) OIDs() []asn1.ObjectIdentifier {
	return []asn1.ObjectIdentifier{{2, 16, 840, 1, 101, 3, 4, 3, s.arc}}
}

func (s *scheme) prepare(message []byte) (*slhdsa.Message, error) {
	if s.preHash == nil {
		return slhdsa.NewMessage(message), nil
	}
	h, err := s.preHash()
	if err != nil {
		return nil, err
	}
	if _, err := h.Write(message); err != nil {
		return nil, err
	}
	return h.BuildMessage()
}

// A publicKey knows its scheme, because a key is for the pure or the pre-hash form and not both.
type publicKey struct {
	scheme *scheme
	key    slhdsa.PublicKey
}

// Equal reports whether other is the same key of the same scheme.
func (k *publicKey) Equal(other crypto.PublicKey) bool {
	o, ok := other.(*publicKey)
	return ok && k.scheme == o.scheme && k.key.Equal(o.key)
}

type privateKey struct {
	public *publicKey
	secret func() *slhdsa.PrivateKey // a function, because fmt cannot look inside one
}

func (k *privateKey) Public() crypto.PublicKey { return k.public }

// Sign signs the whole message. It draws its own randomness.
func (k *privateKey) Sign(_ io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	if opts != nil && opts.HashFunc() != 0 {
		return nil, errors.New("slhdsa: cannot sign a digest; pass the whole message and crypto.Hash(0)")
	}
	prepared, err := k.public.scheme.prepare(message)
	if err != nil {
		return nil, err
	}
	return slhdsa.SignRandomized(k.secret(), rand.Reader, prepared, nil)
}

func (s *scheme) GenerateKey() (crypto.Signer, error) { return s.deriveKey(rand.Reader) }

// deriveKey reads SK.seed, SK.prf and PK.seed (FIPS 205, Algorithm 21).
func (s *scheme) deriveKey(seeds io.Reader) (crypto.Signer, error) {
	public, secret, err := slhdsa.GenerateKey(seeds, s.id)
	if err != nil {
		return nil, err
	}
	return &privateKey{&publicKey{s, public}, func() *slhdsa.PrivateKey { return &secret }}, nil
}

func (s *scheme) Accepts(key crypto.PublicKey) bool {
	k, ok := key.(*publicKey)
	return ok && k.scheme == s
}

func (s *scheme) wrongKey(key any) error {
	return fmt.Errorf("slhdsa: this %T is not a key for %s", key, s.name)
}

func (s *scheme) Sign(key crypto.Signer, message []byte) ([]byte, error) {
	if !s.Accepts(key.Public()) {
		return nil, s.wrongKey(key)
	}
	return crypto.SignMessage(key, rand.Reader, message, crypto.Hash(0))
}

func (s *scheme) Verify(key crypto.PublicKey, message, signature []byte) error {
	if !s.Accepts(key) {
		return s.wrongKey(key)
	}
	prepared, err := s.prepare(message)
	if err != nil {
		return err
	}
	if len(signature) != s.id.Scheme().SignatureSize() || !slhdsa.Verify(&key.(*publicKey).key, prepared, signature, nil) {
		return fmt.Errorf("slhdsa: invalid %s signature", s.name)
	}
	return nil
}

func (s *scheme) MarshalPublicKey(key crypto.PublicKey) ([]byte, error) {
	if !s.Accepts(key) {
		return nil, s.wrongKey(key)
	}
	return key.(*publicKey).key.MarshalBinary()
}

func (s *scheme) ParsePublicKey(b []byte) (crypto.PublicKey, error) {
	if want := s.id.Scheme().PublicKeySize(); len(b) != want {
		return nil, fmt.Errorf("slhdsa: %s public key is %d bytes, want %d", s.name, len(b), want)
	}
	key := &publicKey{s, slhdsa.PublicKey{ID: s.id}}
	if err := key.key.UnmarshalBinary(b); err != nil {
		return nil, err
	}
	return key, nil
}

func (s *scheme) MarshalPrivateKey(key crypto.Signer) ([]byte, error) {
	k, ok := key.(*privateKey)
	if !ok || k.public.scheme != s {
		return nil, s.wrongKey(key)
	}
	return k.secret().MarshalBinary()
}

// ParsePrivateKey also reads the key from inside an OCTET STRING, as it was
// written before RFC 9909. It computes PK.root again, so damage to it or to the
// seeds behind it shows now, and not as signatures that fail.
func (s *scheme) ParsePrivateKey(b []byte) (crypto.Signer, error) {
	size := s.id.Scheme().PrivateKeySize()
	var content []byte
	if rest, err := asn1.Unmarshal(b, &content); err == nil && len(rest) == 0 && len(content) == size {
		b = content
	}
	if len(b) != size {
		return nil, fmt.Errorf("slhdsa: %s private key is %d bytes, want %d", s.name, len(b), size)
	}
	key, err := s.deriveKey(bytes.NewReader(b))
	if err != nil {
		return nil, err
	}
	if own, err := s.MarshalPrivateKey(key); err != nil || subtle.ConstantTimeCompare(own, b) != 1 {
		return nil, fmt.Errorf("slhdsa: the parts of the %s private key do not belong together", s.name)
	}
	return key, nil
}
