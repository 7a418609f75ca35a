package mceliece

import (
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"slices"

	"github.com/hybridtls/hybridtls/internal/pemfile"
)

// Each block ends with the public key's fingerprint. Without it, a damaged key would load as another key.
const (
	privateLabel = "MCELIECE348864 PRIVATE KEY" // the seed
	publicLabel  = "MCELIECE348864 PUBLIC KEY"  // the matrix

	maxFileSize = 1 << 20 // a public key takes 708 kB in UTF-16
)

var errDamaged = errors.New("the key is damaged: it does not match its fingerprint")

// PEM returns the content of the server's file, unencrypted.
func (k *PrivateKey) PEM() []byte { return encodeBlock(privateLabel, k.Seed(), k.public) }

// PEM returns the content of the clients' file.
func (k *PublicKey) PEM() []byte { return encodeBlock(publicLabel, k.Bytes(), k) }

func encodeBlock(label string, content []byte, key *PublicKey) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: label, Bytes: slices.Concat(content, key.fingerprint[:])})
}

func decodeBlock(text []byte, label string) (content, fingerprint []byte, err error) {
	block, err := pemfile.OnlyBlock(text, label)
	cut := max(0, len(block)-sha256.Size)
	return block[:cut], block[cut:], err
}

// LoadPrivateKey reads a file that holds the result of [PrivateKey.PEM]. That takes as long as making a key.
func LoadPrivateKey(file string) (*PrivateKey, error) {
	return pemfile.Load("mceliece", file, maxFileSize, decodePrivateKey)
}

func decodePrivateKey(text []byte) (*PrivateKey, error) {
	seed, fingerprint, err := decodeBlock(text, privateLabel)
	if err != nil {
		return nil, err
	}
	key, err := NewPrivateKey(seed)
	if err != nil || !bytes.Equal(key.public.fingerprint[:], fingerprint) {
		return nil, errDamaged
	}
	return key, nil
}

// LoadPublicKey reads a file that holds the result of [PublicKey.PEM], or takes the public key from a private key's file.
func LoadPublicKey(file string) (*PublicKey, error) {
	return pemfile.Load("mceliece", file, maxFileSize, decodePublicKey)
}

func decodePublicKey(text []byte) (*PublicKey, error) {
	if !bytes.Contains(text, []byte(publicLabel)) && bytes.Contains(text, []byte(privateLabel)) {
		private, err := decodePrivateKey(text)
		if err != nil {
			return nil, err
		}
		return private.public, nil
	}
	matrix, fingerprint, err := decodeBlock(text, publicLabel)
	if err != nil {
		return nil, err
	}
	key, err := NewPublicKey(matrix)
	if err != nil || !bytes.Equal(key.fingerprint[:], fingerprint) {
		return nil, errDamaged
	}
	return key, nil
}
