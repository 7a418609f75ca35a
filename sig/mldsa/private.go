package mldsa

import (
	"crypto"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"

	"github.com/cloudflare/circl/sign"
	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/asm/avx"
)

const seedSize = 32

// seedTag marks the seed-only form of a private key (RFC 9881, Section 6).
var seedTag = asn1.Tag(0).ContextSpecific()

// privateKey keeps its public key, which circl would compute on every call.
type privateKey struct {
	scheme *scheme
	public crypto.PublicKey
	secret func() sign.PrivateKey // a function, because fmt cannot look inside one
}

func (k *privateKey) Public() crypto.PublicKey { return k.public }

// Sign signs the whole message. It draws its own randomness.
func (k *privateKey) Sign(_ io.Reader, message []byte, opts crypto.SignerOpts) (_ []byte, err error) {
	defer avx.Clear()
	// circl panics when no attempt succeeds, which an expanded key with a wrong
	// t0 can bring about.
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("mldsa: the %s private key is damaged and cannot sign", k.scheme.Name())
		}
	}()
	if opts != nil && (opts.HashFunc() != 0 || hasContext(opts)) {
		return nil, errors.New("mldsa: only whole messages with an empty context can be signed")
	}
	signature := make([]byte, k.scheme.circl.SignatureSize())
	if err := k.scheme.signHedged(k.secret(), message, signature); err != nil {
		return nil, err
	}
	return signature, nil
}

// newPrivateKey takes a seed, an expanded key or both, of the right sizes.
func (s *scheme) newPrivateKey(seed, expanded []byte) (crypto.Signer, error) {
	var secret sign.PrivateKey
	var err error
	if seed != nil {
		_, secret = s.circl.DeriveKey(seed)
	} else if secret, err = s.circl.UnmarshalBinaryPrivateKey(expanded); err != nil {
		return nil, err
	}
	encoded, err := s.MarshalPublicKey(secret.Public())
	if err != nil {
		return nil, err
	}
	public, err := s.ParsePublicKey(encoded)
	if err != nil {
		return nil, err
	}
	key := &privateKey{s, public, func() sign.PrivateKey { return secret }}
	if expanded != nil && !key.agreesWith(expanded) {
		return nil, fmt.Errorf("mldsa: the parts of the %s private key do not belong together", s.Name())
	}
	return key, nil
}

// agreesWith reports whether expanded is k's encoding, and k's signatures verify.
func (k *privateKey) agreesWith(expanded []byte) bool {
	own, err := k.secret().MarshalBinary()
	if err != nil || subtle.ConstantTimeCompare(own, expanded) != 1 {
		return false
	}
	message := []byte("pairwise consistency")
	signature, err := k.Sign(nil, message, nil)
	return err == nil && k.scheme.Verify(k.public, message, signature) == nil
}

// MarshalPrivateKey writes the seed-only form, which both OpenSSL and Go 1.27
// read, or the expanded form for a key that came without its seed.
func (s *scheme) MarshalPrivateKey(key crypto.Signer) ([]byte, error) {
	if !s.Accepts(key.Public()) {
		return nil, fmt.Errorf("mldsa: this %T is not a key for %s", key, s.Name())
	}
	if k, ok := key.(*privateKey); ok {
		key = k.secret()
	}
	tag, content := seedTag, standardSeed(key)
	if k, ok := key.(sign.Seeded); ok {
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
	size := s.circl.PrivateKeySize()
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
	case len(content) == size+s.circl.PublicKeySize() && tag == asn1.OCTET_STRING:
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
