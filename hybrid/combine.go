package hybrid

import (
	"fmt"
	"slices"
)

// Combine returns the KEM whose public key, ciphertext and secret are those of
// first followed by those of second, as in TLS's hybrid groups. It stays secret
// as long as either part does.
//
// The secrets are concatenated and not hashed, because the TLS key schedule
// binds them to the transcript. Do not use the result outside such a protocol.
func Combine(first, second KEM) KEM { return &pair{first, second} }

type pair struct{ first, second KEM }

func (p *pair) PublicKeySize() int  { return p.first.PublicKeySize() + p.second.PublicKeySize() }
func (p *pair) CiphertextSize() int { return p.first.CiphertextSize() + p.second.CiphertextSize() }

func (p *pair) GenerateKey() (PrivateKey, error) { return p.GenerateKeyWith(KEM.GenerateKey) }

// GenerateKeyWith takes the key of each part from generate. That lets the
// shares of one ClientHello have their X25519 key in common.
func (p *pair) GenerateKeyWith(generate func(KEM) (PrivateKey, error)) (PrivateKey, error) {
	first, err := generate(p.first)
	if err != nil {
		return nil, err
	}
	second, err := generate(p.second)
	if err != nil {
		return nil, err
	}
	return &pairKey{p, first, second}, nil
}

func (p *pair) Encapsulate(publicKey []byte) (sharedKey, ciphertext []byte, err error) {
	if len(publicKey) != p.PublicKeySize() {
		return nil, nil, sizeError("public key", publicKey, p.PublicKeySize())
	}
	cut := p.first.PublicKeySize()
	key1, text1, err := p.first.Encapsulate(publicKey[:cut:cut])
	if err != nil {
		return nil, nil, err
	}
	key2, text2, err := p.second.Encapsulate(publicKey[cut:])
	if err != nil {
		return nil, nil, err
	}
	return slices.Concat(key1, key2), slices.Concat(text1, text2), nil
}

type pairKey struct {
	kem           *pair
	first, second PrivateKey
}

func (k *pairKey) PublicKey() []byte { return slices.Concat(k.first.PublicKey(), k.second.PublicKey()) }

func (k *pairKey) Decapsulate(ciphertext []byte) ([]byte, error) {
	if len(ciphertext) != k.kem.CiphertextSize() {
		return nil, sizeError("ciphertext", ciphertext, k.kem.CiphertextSize())
	}
	cut := k.kem.first.CiphertextSize()
	key1, err := k.first.Decapsulate(ciphertext[:cut:cut])
	if err != nil {
		return nil, err
	}
	key2, err := k.second.Decapsulate(ciphertext[cut:])
	if err != nil {
		return nil, err
	}
	return slices.Concat(key1, key2), nil
}

func (k *pairKey) Erase() {
	for _, part := range []PrivateKey{k.first, k.second} {
		if key, ok := part.(interface{ Erase() }); ok {
			key.Erase()
		}
	}
}

func sizeError(what string, got []byte, want int) error {
	return fmt.Errorf("hybrid: %s is %d bytes, want %d", what, len(got), want)
}
