package sig

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	_ "crypto/sha256" // for crypto.Hash.New
	_ "crypto/sha512"
	"crypto/tls"
	"fmt"

	"github.com/hybridtls/hybridtls/sig/internal/p256"
)

// ECDSAP256 returns ecdsa_secp256r1_sha256.
func ECDSAP256() Scheme { return ecdsaP256 }

// ECDSAP384 returns ecdsa_secp384r1_sha384.
func ECDSAP384() Scheme { return ecdsaP384 }

// ECDSAP521 returns ecdsa_secp521r1_sha512.
func ECDSAP521() Scheme { return ecdsaP521 }

// Ed25519 returns ed25519.
func Ed25519() Scheme { return edwards }

// RSAPSS256 returns rsa_pss_rsae_sha256. It generates keys of 2048 bits.
func RSAPSS256() Scheme { return rsaPSS256 }

// RSAPSS384 returns rsa_pss_rsae_sha384. It generates keys of 3072 bits.
func RSAPSS384() Scheme { return rsaPSS384 }

// RSAPSS512 returns rsa_pss_rsae_sha512. It generates keys of 4096 bits.
func RSAPSS512() Scheme { return rsaPSS512 }

// Classical returns the schemes that crypto/tls offers for a TLS 1.3 handshake
// on every Go release, most preferred first.
func Classical() []Scheme {
	return []Scheme{ecdsaP256, rsaPSS256, edwards, rsaPSS384, rsaPSS512, ecdsaP384, ecdsaP521}
}

var (
	ecdsaP256 = &ecdsaScheme{classical{"ecdsa_secp256r1_sha256", tls.ECDSAWithP256AndSHA256, crypto.SHA256}, elliptic.P256}
	ecdsaP384 = &ecdsaScheme{classical{"ecdsa_secp384r1_sha384", tls.ECDSAWithP384AndSHA384, crypto.SHA384}, elliptic.P384}
	ecdsaP521 = &ecdsaScheme{classical{"ecdsa_secp521r1_sha512", tls.ECDSAWithP521AndSHA512, crypto.SHA512}, elliptic.P521}
	edwards   = &ed25519Scheme{classical{"ed25519", tls.Ed25519, 0}}
	rsaPSS256 = &pssScheme{classical{"rsa_pss_rsae_sha256", tls.PSSWithSHA256, crypto.SHA256}, 2048}
	rsaPSS384 = &pssScheme{classical{"rsa_pss_rsae_sha384", tls.PSSWithSHA384, crypto.SHA384}, 3072}
	rsaPSS512 = &pssScheme{classical{"rsa_pss_rsae_sha512", tls.PSSWithSHA512, crypto.SHA512}, 4096}
)

// classical is what the standard library's schemes have in common.
type classical struct {
	name string
	code tls.SignatureScheme
	hash crypto.Hash
}

func (c *classical) Name() string                   { return c.name }
func (c *classical) CodePoint() tls.SignatureScheme { return c.code }
func (c *classical) PostQuantum() bool              { return false }

func (c *classical) digest(message []byte) []byte {
	h := c.hash.New()
	h.Write(message)
	return h.Sum(nil)
}

// sign goes through crypto.SignMessage, so that a key which insists on hashing
// for itself (a crypto.MessageSigner) works too.
func sign(s Scheme, key crypto.Signer, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	if !s.Accepts(key.Public()) {
		return nil, wrongKey(s, key.Public())
	}
	return crypto.SignMessage(key, rand.Reader, message, opts)
}

// verify runs check only on a key that s accepts.
func verify(s Scheme, key crypto.PublicKey, check func() bool) error {
	if !s.Accepts(key) {
		return wrongKey(s, key)
	}
	if !check() {
		return fmt.Errorf("sig: invalid %s signature", s.Name())
	}
	return nil
}

func wrongKey(s Scheme, key any) error {
	return fmt.Errorf("sig: this %T is not a key for %s", key, s.Name())
}

type ecdsaScheme struct {
	classical
	curve func() elliptic.Curve
}

func (s *ecdsaScheme) GenerateKey() (crypto.Signer, error) {
	return ecdsa.GenerateKey(s.curve(), rand.Reader)
}

func (s *ecdsaScheme) Accepts(key crypto.PublicKey) bool {
	k, ok := key.(*ecdsa.PublicKey)
	return ok && k != nil && k.Curve == s.curve()
}

func (s *ecdsaScheme) Sign(key crypto.Signer, message []byte) ([]byte, error) {
	if k, ok := key.(*ecdsa.PrivateKey); ok && s.Accepts(k.Public()) {
		return p256.Sign(k, s.digest(message))
	}
	return sign(s, key, message, s.hash)
}

func (s *ecdsaScheme) Verify(key crypto.PublicKey, message, signature []byte) error {
	return verify(s, key, func() bool {
		return p256.Verify(key.(*ecdsa.PublicKey), s.digest(message), signature)
	})
}

type ed25519Scheme struct{ classical }

func (s *ed25519Scheme) GenerateKey() (crypto.Signer, error) {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	return key, err
}

func (s *ed25519Scheme) Accepts(key crypto.PublicKey) bool {
	k, ok := key.(ed25519.PublicKey)
	return ok && len(k) == ed25519.PublicKeySize
}

func (s *ed25519Scheme) Sign(key crypto.Signer, message []byte) ([]byte, error) {
	return sign(s, key, message, s.hash)
}

func (s *ed25519Scheme) Verify(key crypto.PublicKey, message, signature []byte) error {
	return verify(s, key, func() bool { return ed25519.Verify(key.(ed25519.PublicKey), message, signature) })
}

type pssScheme struct {
	classical
	bits int
}

func (s *pssScheme) GenerateKey() (crypto.Signer, error) { return rsa.GenerateKey(rand.Reader, s.bits) }

// Accepts wants room in the modulus for a digest, a salt as long, and two
// bytes (RFC 8017, Section 9.1.1).
func (s *pssScheme) Accepts(key crypto.PublicKey) bool {
	k, ok := key.(*rsa.PublicKey)
	return ok && k != nil && k.N != nil && k.Size() >= 2*s.hash.Size()+2
}

func (s *pssScheme) options() *rsa.PSSOptions {
	return &rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthEqualsHash, Hash: s.hash}
}

func (s *pssScheme) Sign(key crypto.Signer, message []byte) ([]byte, error) {
	return sign(s, key, message, s.options())
}

func (s *pssScheme) Verify(key crypto.PublicKey, message, signature []byte) error {
	return verify(s, key, func() bool {
		return rsa.VerifyPSS(key.(*rsa.PublicKey), s.hash, s.digest(message), signature, s.options()) == nil
	})
}
