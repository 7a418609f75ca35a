package composite

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"

	circl448 "github.com/cloudflare/circl/sign/ed448"

	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/ed448"
)

// A traditional is the other half of a combination, with the encodings that the
// specification sets. It is given only keys that it has made or parsed itself.
type traditional interface {
	GenerateKey() (crypto.Signer, error)
	Sign(key crypto.Signer, message []byte) ([]byte, error)
	Verify(key crypto.PublicKey, message, signature []byte) error
	MarshalPublicKey(key crypto.PublicKey) ([]byte, error)
	ParsePublicKey(b []byte) (crypto.PublicKey, error)
	MarshalPrivateKey(key crypto.Signer) ([]byte, error)
	ParsePrivateKey(b []byte) (crypto.Signer, error)
}

var (
	p256 = ecdsaHalf{sig.ECDSAP256(), elliptic.P256, asn1.ObjectIdentifier{1, 2, 840, 10045, 3, 1, 7}}
	p384 = ecdsaHalf{sig.ECDSAP384(), elliptic.P384, asn1.ObjectIdentifier{1, 3, 132, 0, 34}}
	p521 = ecdsaHalf{sig.ECDSAP521(), elliptic.P521, asn1.ObjectIdentifier{1, 3, 132, 0, 35}}

	edwards25519 = ed25519Half{sig.Ed25519()}
	edwards448   = ed448Half{ed448.Ed448()}
)

type ecdsaHalf struct {
	sig.Scheme
	curve func() elliptic.Curve
	oid   asn1.ObjectIdentifier
}

func (ecdsaHalf) MarshalPublicKey(key crypto.PublicKey) ([]byte, error) {
	return key.(*ecdsa.PublicKey).Bytes()
}

func (h ecdsaHalf) ParsePublicKey(b []byte) (crypto.PublicKey, error) {
	return ecdsa.ParseUncompressedPublicKey(h.curve(), b)
}

// MarshalPrivateKey writes an ECPrivateKey without the public key that crypto/x509 would add.
func (h ecdsaHalf) MarshalPrivateKey(key crypto.Signer) ([]byte, error) {
	scalar, err := key.(*ecdsa.PrivateKey).Bytes()
	if err != nil {
		return nil, err
	}
	return asn1.Marshal(struct {
		Version int
		Scalar  []byte
		Curve   asn1.ObjectIdentifier `asn1:"explicit,tag:0"`
	}{1, scalar, h.oid})
}

func (h ecdsaHalf) ParsePrivateKey(b []byte) (crypto.Signer, error) {
	key, err := x509.ParseECPrivateKey(b)
	if err != nil || key.Curve != h.curve() {
		return nil, fmt.Errorf("not a key on %s", h.curve().Params().Name)
	}
	return key, nil
}

func checkSize(b []byte, want int) error {
	if len(b) != want {
		return fmt.Errorf("it is %d bytes, want %d", len(b), want)
	}
	return nil
}

type ed25519Half struct{ sig.Scheme }

func (ed25519Half) MarshalPublicKey(key crypto.PublicKey) ([]byte, error) {
	return key.(ed25519.PublicKey), nil
}

func (ed25519Half) ParsePublicKey(b []byte) (crypto.PublicKey, error) {
	return ed25519.PublicKey(b), checkSize(b, ed25519.PublicKeySize)
}

func (ed25519Half) MarshalPrivateKey(key crypto.Signer) ([]byte, error) {
	return key.(ed25519.PrivateKey).Seed(), nil
}

func (ed25519Half) ParsePrivateKey(b []byte) (crypto.Signer, error) {
	if err := checkSize(b, ed25519.SeedSize); err != nil {
		return nil, err
	}
	return ed25519.NewKeyFromSeed(b), nil
}

type ed448Half struct{ sig.X509Scheme }

func (ed448Half) MarshalPrivateKey(key crypto.Signer) ([]byte, error) {
	return key.(circl448.PrivateKey).Seed(), nil
}

func (ed448Half) ParsePrivateKey(b []byte) (crypto.Signer, error) {
	if err := checkSize(b, circl448.SeedSize); err != nil {
		return nil, err
	}
	return circl448.NewKeyFromSeed(b), nil
}

type rsaHalf struct {
	bits int
	opts crypto.SignerOpts
}

func rsaPKCS1(bits int, hash crypto.Hash) rsaHalf { return rsaHalf{bits, hash} }

func rsaPSS(bits int, hash crypto.Hash) rsaHalf {
	return rsaHalf{bits, &rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthEqualsHash, Hash: hash}}
}

func (h rsaHalf) GenerateKey() (crypto.Signer, error) { return rsa.GenerateKey(rand.Reader, h.bits) }

func (h rsaHalf) Sign(key crypto.Signer, message []byte) ([]byte, error) {
	return crypto.SignMessage(key, rand.Reader, message, h.opts)
}

func (h rsaHalf) Verify(key crypto.PublicKey, message, signature []byte) error {
	hash := h.opts.HashFunc()
	digest := hash.New()
	digest.Write(message)
	if pss, ok := h.opts.(*rsa.PSSOptions); ok {
		return rsa.VerifyPSS(key.(*rsa.PublicKey), hash, digest.Sum(nil), signature, pss)
	}
	return rsa.VerifyPKCS1v15(key.(*rsa.PublicKey), hash, digest.Sum(nil), signature)
}

func (h rsaHalf) checkModulus(n *big.Int) error {
	if n.BitLen() != h.bits {
		return fmt.Errorf("the RSA key has %d bits, want %d", n.BitLen(), h.bits)
	}
	return nil
}

func (rsaHalf) MarshalPublicKey(key crypto.PublicKey) ([]byte, error) {
	return x509.MarshalPKCS1PublicKey(key.(*rsa.PublicKey)), nil
}

var errNotRSA = errors.New("not an RSA key in DER")

func (h rsaHalf) ParsePublicKey(b []byte) (crypto.PublicKey, error) {
	key, err := x509.ParsePKCS1PublicKey(b)
	if err != nil || !bytes.Equal(x509.MarshalPKCS1PublicKey(key), b) {
		return nil, errNotRSA
	}
	return key, h.checkModulus(key.N)
}

func (rsaHalf) MarshalPrivateKey(key crypto.Signer) ([]byte, error) {
	return x509.MarshalPKCS1PrivateKey(key.(*rsa.PrivateKey)), nil
}

// ParsePrivateKey checks the size first, since validating a huge key is slow.
func (h rsaHalf) ParsePrivateKey(b []byte) (crypto.Signer, error) {
	var start struct {
		Version int
		N       *big.Int
	}
	if _, err := asn1.Unmarshal(b, &start); err != nil {
		return nil, errNotRSA
	}
	if err := h.checkModulus(start.N); err != nil {
		return nil, err
	}
	return x509.ParsePKCS1PrivateKey(b)
}
