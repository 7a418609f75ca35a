package mldsa

import (
	"bytes"
	"crypto"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"

	"github.com/cloudflare/circl/sign"
	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/sig/internal/fips204"
)

const seedSize = fips204.SeedSize

// seedTag marks the seed-only form of a private key (RFC 9881, Section 6).
var seedTag = asn1.Tag(0).ContextSpecific()

type privateKey struct {
	public crypto.PublicKey

	// secret is a function, because fmt cannot look inside one. A key that came without its seed has none.
	secret func() (seed []byte, key fips204.PrivateKey)
}

func (k *privateKey) Public() crypto.PublicKey { return k.public }

// Sign signs the whole message. It draws its own randomness.
func (k *privateKey) Sign(_ io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	if opts != nil && (opts.HashFunc() != 0 || hasContext(opts)) {
		return nil, errors.New("mldsa: only whole messages with an empty context can be signed")
	}
	_, key := k.secret()
	return key.Sign(message, nil)
}

// newPrivateKey takes a seed, an expanded key or both, of the right sizes.
func (s *scheme) newPrivateKey(seed, expanded []byte) (crypto.Signer, error) {
	var key fips204.PrivateKey
	var err error
	if seed = bytes.Clone(seed); seed == nil {
		key, err = s.set.ParsePrivateKey(expanded)
	} else {
		key = s.set.DeriveKey((*[seedSize]byte)(seed))
	}
	if err != nil || expanded != nil && subtle.ConstantTimeCompare(key.Expanded(), expanded) != 1 {
		return nil, fmt.Errorf("mldsa: the parts of the %s private key do not belong together", s.Name())
	}
	public, err := s.ParsePublicKey(key.Public().Bytes())
	if err != nil {
		return nil, err
	}
	return &privateKey{public, func() ([]byte, fips204.PrivateKey) { return seed, key }}, nil
}

// MarshalPrivateKey writes the seed-only form, which both OpenSSL and Go 1.27
// read, or the expanded form for a key that came without its seed.
func (s *scheme) MarshalPrivateKey(key crypto.Signer) ([]byte, error) {
	if !s.Accepts(key.Public()) {
		return nil, fmt.Errorf("mldsa: this %T is not a key for %s", key, s.Name())
	}
	tag, content := seedTag, standardSeed(key)
	switch k := key.(type) {
	case *privateKey:
		var secret fips204.PrivateKey
		if content, secret = k.secret(); content == nil {
			tag, content = asn1.OCTET_STRING, secret.Expanded()
		}
	case sign.Seeded:
		content = k.Seed()
	}
	if content == nil {
		var err error
		if content, err = s.X509Scheme.MarshalPrivateKey(key); err != nil {
			return nil, err
		}
		tag = asn1.OCTET_STRING
	}
	var b cryptobyte.Builder
	b.AddASN1(tag, func(b *cryptobyte.Builder) { b.AddBytes(content) })
	return b.Bytes()
}

// ParsePrivateKey reads the three forms of RFC 9881 (seed, expanded, both) and
// those that came before it: a bare seed or expanded key, a seed in an OCTET
// STRING, and the OQS provider's expanded key with the public key after it.
func (s *scheme) ParsePrivateKey(b []byte) (crypto.Signer, error) {
	size := s.set.PrivateKeySize()
	tag, content := asn1.OCTET_STRING, cryptobyte.String(b)
	if len(b) != seedSize && len(b) != size {
		in := content
		if !in.ReadAnyASN1(&content, &tag) || !in.Empty() {
			content = nil
		}
	}
	var seed, expanded []byte
	switch {
	case len(content) == seedSize && (tag == seedTag || tag == asn1.OCTET_STRING):
		return s.newPrivateKey(content, nil)
	case len(content) == size && tag == asn1.OCTET_STRING:
		return s.newPrivateKey(nil, content)
	case len(content) == size+s.set.PublicKeySize() && tag == asn1.OCTET_STRING:
		if _, err := s.X509Scheme.ParsePrivateKey(b); err != nil { // compares the public keys
			return nil, err
		}
		return s.newPrivateKey(nil, content[:size])
	case tag == asn1.SEQUENCE &&
		content.ReadASN1Bytes(&seed, asn1.OCTET_STRING) && len(seed) == seedSize &&
		content.ReadASN1Bytes(&expanded, asn1.OCTET_STRING) && len(expanded) == size && content.Empty():
		return s.newPrivateKey(seed, expanded)
	}
	return nil, fmt.Errorf("mldsa: %s private key of %d bytes holds neither a seed of %d nor an expanded key of %d",
		s.Name(), len(b), seedSize, size)
}
