package sig

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"encoding/asn1"
	"fmt"
	"slices"

	circl "github.com/cloudflare/circl/sign"

	"github.com/hybridtls/hybridtls/internal/asm/avx"
)

// An Identity is what TLS and X.509 need to know about a scheme beyond its mathematics.
type Identity struct {
	Name        string                // for reports; circl's name if empty
	CodePoint   tls.SignatureScheme   // 0xFE00 and above are for private use
	OID         asn1.ObjectIdentifier // of both the key and the signature algorithm
	PostQuantum bool
}

// FromCircl turns one of circl's signature schemes into an [X509Scheme] that
// signs with an empty context. Its keys are circl's own types.
//
// Keys are written as their MarshalBinary method encodes them. A private key is
// also read from inside an OCTET STRING, with or without the public key after it.
func FromCircl(scheme circl.Scheme, id Identity) X509Scheme {
	if id.Name == "" {
		id.Name = scheme.Name()
	}
	id.OID = slices.Clone(id.OID)
	return &circlScheme{scheme, id}
}

type circlScheme struct {
	inner circl.Scheme
	id    Identity
}

func (s *circlScheme) Name() string                   { return s.id.Name }
func (s *circlScheme) CodePoint() tls.SignatureScheme { return s.id.CodePoint }
func (s *circlScheme) PostQuantum() bool              { return s.id.PostQuantum }

func (s *circlScheme) OIDs() []asn1.ObjectIdentifier {
	return []asn1.ObjectIdentifier{slices.Clone(s.id.OID)}
}

func (s *circlScheme) GenerateKey() (crypto.Signer, error) {
	defer avx.Clear()
	_, key, err := s.inner.GenerateKey()
	if err != nil {
		return nil, fmt.Errorf("sig: generating a key for %s: %w", s.Name(), err)
	}
	return key, nil
}

// Accepts guards every call into circl, which panics on another scheme's key.
func (s *circlScheme) Accepts(key crypto.PublicKey) bool {
	k, ok := key.(circl.PublicKey)
	return ok && k.Scheme().Name() == s.inner.Name()
}

func (s *circlScheme) Sign(key crypto.Signer, message []byte) ([]byte, error) {
	defer avx.Clear()
	if k, ok := s.ownKey(key); ok {
		return s.signOwn(k, message)
	}
	if !s.Accepts(key.Public()) {
		return nil, wrongKey(s, key.Public())
	}
	return crypto.SignMessage(key, rand.Reader, message, crypto.Hash(0))
}

// signOwn makes an error of the panic that is circl's only way to say that a key cannot sign.
func (s *circlScheme) signOwn(key circl.PrivateKey, message []byte) (signature []byte, err error) {
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("sig: the %s private key is damaged and cannot sign", s.Name())
		}
	}()
	return s.inner.Sign(key, message, nil), nil
}

func (s *circlScheme) ownKey(key crypto.Signer) (circl.PrivateKey, bool) {
	k, ok := key.(circl.PrivateKey)
	return k, ok && k.Scheme().Name() == s.inner.Name()
}

// Verify checks the length itself, so that no scheme can overlook trailing bytes.
func (s *circlScheme) Verify(key crypto.PublicKey, message, signature []byte) error {
	defer avx.Clear()
	return verify(s, key, func() bool {
		return len(signature) == s.inner.SignatureSize() && s.inner.Verify(key.(circl.PublicKey), message, signature, nil)
	})
}

func (s *circlScheme) MarshalPublicKey(key crypto.PublicKey) ([]byte, error) {
	if !s.Accepts(key) {
		return nil, wrongKey(s, key)
	}
	return key.(circl.PublicKey).MarshalBinary()
}

func (s *circlScheme) ParsePublicKey(b []byte) (crypto.PublicKey, error) {
	defer avx.Clear()
	if want := s.inner.PublicKeySize(); len(b) != want {
		return nil, fmt.Errorf("sig: %s public key is %d bytes, want %d", s.Name(), len(b), want)
	}
	key, err := s.inner.UnmarshalBinaryPublicKey(b)
	if err != nil {
		return nil, fmt.Errorf("sig: invalid %s public key: %w", s.Name(), err)
	}
	return key, nil
}

func (s *circlScheme) MarshalPrivateKey(key crypto.Signer) ([]byte, error) {
	k, ok := s.ownKey(key)
	if !ok {
		return nil, wrongKey(s, key)
	}
	return k.MarshalBinary()
}

func (s *circlScheme) ParsePrivateKey(b []byte) (crypto.Signer, error) {
	size := s.inner.PrivateKeySize()
	if len(b) != size {
		var content []byte
		if rest, err := asn1.Unmarshal(b, &content); err == nil && len(rest) == 0 {
			b = content
		}
	}
	if len(b) != size && len(b) != size+s.inner.PublicKeySize() {
		return nil, fmt.Errorf("sig: %s private key is %d bytes, want %d", s.Name(), len(b), size)
	}
	key, err := s.inner.UnmarshalBinaryPrivateKey(b[:size])
	if err != nil {
		return nil, fmt.Errorf("sig: invalid %s private key: %w", s.Name(), err)
	}
	if appended := b[size:]; len(appended) > 0 {
		if derived, err := s.MarshalPublicKey(key.Public()); err != nil || !bytes.Equal(derived, appended) {
			return nil, fmt.Errorf("sig: %s private key does not match the public key stored with it", s.Name())
		}
	}
	return key, nil
}
