package fips204

import (
	"encoding"

	"github.com/cloudflare/circl/sign"

	"github.com/hybridtls/hybridtls/internal/asm/avx"
)

// circlSign exists because circl's Scheme only signs deterministically.
type circlSign func(key sign.PrivateKey, message, context, signature []byte) error

func hedged[K sign.PrivateKey](signTo func(key K, message, context []byte, hedged bool, signature []byte) error) circlSign {
	return func(key sign.PrivateKey, message, context, signature []byte) error {
		return signTo(key.(K), message, context, true, signature)
	}
}

func encode(key encoding.BinaryMarshaler) []byte {
	b, _ := key.MarshalBinary() // never fails for ML-DSA
	return b
}

type circlPublicKey struct{ key sign.PublicKey }

func (s *Set) parseCirclPublicKey(encoded []byte) (PublicKey, error) {
	defer avx.Clear()
	key, err := s.Circl.UnmarshalBinaryPublicKey(encoded)
	return circlPublicKey{key}, err
}

func (k circlPublicKey) Bytes() []byte { return encode(k.key) }

func (k circlPublicKey) Verify(message, context, signature []byte) bool {
	defer avx.Clear()
	s := k.key.Scheme()
	return len(signature) == s.SignatureSize() && s.Verify(k.key, message, signature, &sign.SignatureOpts{Context: string(context)})
}

type circlPrivateKey struct {
	set    *Set
	key    sign.PrivateKey
	public sign.PublicKey
}

func (s *Set) deriveCirclKey(seed []byte) PrivateKey {
	defer avx.Clear()
	public, key := s.Circl.DeriveKey(seed)
	return &circlPrivateKey{s, key, public}
}

func (s *Set) parseCirclKey(expanded []byte) (PrivateKey, error) {
	defer avx.Clear()
	key, err := s.Circl.UnmarshalBinaryPrivateKey(expanded)
	if err != nil {
		return nil, err
	}
	return &circlPrivateKey{s, key, key.Public().(sign.PublicKey)}, nil
}

func (k *circlPrivateKey) Public() PublicKey { return circlPublicKey{k.public} }
func (k *circlPrivateKey) Expanded() []byte  { return encode(k.key) }

func (k *circlPrivateKey) Sign(message, context []byte) ([]byte, error) {
	return k.set.SignWithCircl(k.key, message, context)
}

// SignWithCircl makes a hedged signature with a key, which must be of circl's type for this set.
func (s *Set) SignWithCircl(key sign.PrivateKey, message, context []byte) ([]byte, error) {
	defer avx.Clear()
	signature := make([]byte, s.SignatureSize())
	if err := s.circlSign(key, message, context, signature); err != nil {
		return nil, err
	}
	return signature, nil
}
