// Package ecdsafalcon has the Open Quantum Safe project's hybrids of ECDSA and
// Falcon. A signature is valid only if both of its halves are, so it holds as
// long as either algorithm does.
//
// Each half is an ordinary signature of the message, with no domain separation.
// The keys therefore do not give out their halves: never use one on its own.
package ecdsafalcon

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
)

// P256Falcon512 returns p256_falcon512.
func P256Falcon512() sig.X509Scheme { return p256 }

// P521Falcon1024 returns p521_falcon1024.
func P521Falcon1024() sig.X509Scheme { return p521 }

// P256FalconPadded512 returns p256_falconpadded512.
func P256FalconPadded512() sig.X509Scheme { return p256Padded }

// P521FalconPadded1024 returns p521_falconpadded1024.
func P521FalconPadded1024() sig.X509Scheme { return p521Padded }

var (
	p256       = &scheme{"p256_falcon512", 0xFED8, []int{12, 7, 2}, elliptic.P256, sig.ECDSAP256(), falcon.Falcon512()}
	p521       = &scheme{"p521_falcon1024", 0xFEDB, []int{15, 10, 5}, elliptic.P521, sig.ECDSAP521(), falcon.Falcon1024()}
	p256Padded = &scheme{"p256_falconpadded512", 0xFEDD, []int{17}, elliptic.P256, sig.ECDSAP256(), falcon.FalconPadded512()}
	p521Padded = &scheme{"p521_falconpadded1024", 0xFEE0, []int{20}, elliptic.P521, sig.ECDSAP521(), falcon.FalconPadded1024()}
)

type scheme struct {
	name   string
	code   tls.SignatureScheme
	arcs   []int // under 1.3.9999.3, newest first
	curve  func() elliptic.Curve
	ecdsa  sig.Scheme
	falcon sig.X509Scheme
}

type publicKey struct {
	scheme        *scheme
	ecdsa, falcon crypto.PublicKey
}

// Equal reports whether other is the same key of the same scheme.
func (k *publicKey) Equal(other crypto.PublicKey) bool {
	type equaler interface{ Equal(crypto.PublicKey) bool }
	o, ok := other.(*publicKey)
	return ok && k.scheme == o.scheme && k.ecdsa.(equaler).Equal(o.ecdsa) && k.falcon.(equaler).Equal(o.falcon)
}

type privateKey struct {
	public *publicKey
	halves func() (ec *ecdsa.PrivateKey, pq crypto.Signer) // a function, because fmt cannot look inside one
}

func (s *scheme) newPrivateKey(ec *ecdsa.PrivateKey, pq crypto.Signer) *privateKey {
	return &privateKey{
		public: &publicKey{s, ec.Public(), pq.Public()},
		halves: func() (*ecdsa.PrivateKey, crypto.Signer) { return ec, pq },
	}
}

func (k *privateKey) Public() crypto.PublicKey { return k.public }

// Sign signs the whole message. It draws its own randomness.
func (k *privateKey) Sign(_ io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	if opts != nil && opts.HashFunc() != 0 {
		return nil, errors.New("ecdsafalcon: cannot sign a digest; pass the whole message and crypto.Hash(0)")
	}
	ec, pq := k.halves()
	first, err := k.public.scheme.ecdsa.Sign(ec, message)
	if err != nil {
		return nil, err
	}
	second, err := k.public.scheme.falcon.Sign(pq, message)
	if err != nil {
		return nil, err
	}
	return join(first, second), nil
}

// join lays out keys and signatures alike: the length of the ECDSA half in
// four bytes, that half, and the Falcon half.
func join(ec, pq []byte) []byte {
	return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(ec))), ec, pq)
}

func (s *scheme) split(what string, b []byte) (ec, pq []byte, err error) {
	if len(b) < 4 || uint64(binary.BigEndian.Uint32(b)) > uint64(len(b)-4) {
		return nil, nil, fmt.Errorf("ecdsafalcon: %s %s of %d bytes ends inside its ECDSA half", s.name, what, len(b))
	}
	end := 4 + binary.BigEndian.Uint32(b)
	return b[4:end], b[end:], nil
}

func (s *scheme) Name() string                   { return s.name }
func (s *scheme) CodePoint() tls.SignatureScheme { return s.code }
func (s *scheme) PostQuantum() bool              { return true }

func (s *scheme) OIDs() (oids []asn1.ObjectIdentifier) {
	for _, arc := range s.arcs {
		oids = append(oids, asn1.ObjectIdentifier{1, 3, 9999, 3, arc})
	}
	return oids
}

func (s *scheme) GenerateKey() (crypto.Signer, error) {
	ec, err := ecdsa.GenerateKey(s.curve(), rand.Reader)
	if err != nil {
		return nil, err
	}
	pq, err := s.falcon.GenerateKey()
	if err != nil {
		return nil, err
	}
	return s.newPrivateKey(ec, pq), nil
}

func (s *scheme) Accepts(key crypto.PublicKey) bool {
	k, ok := key.(*publicKey)
	return ok && k.scheme == s
}

func (s *scheme) wrongKey(key any) error {
	return fmt.Errorf("ecdsafalcon: this %T is not a key for %s", key, s.name)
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
	ec, pq, err := s.split("signature", signature)
	if err != nil {
		return err
	}
	if err := s.falcon.Verify(key.(*publicKey).falcon, message, pq); err != nil {
		return err
	}
	return s.ecdsa.Verify(key.(*publicKey).ecdsa, message, ec)
}

func (s *scheme) MarshalPublicKey(key crypto.PublicKey) ([]byte, error) {
	if !s.Accepts(key) {
		return nil, s.wrongKey(key)
	}
	ec, err := key.(*publicKey).ecdsa.(*ecdsa.PublicKey).Bytes()
	if err != nil {
		return nil, err
	}
	pq, err := s.falcon.MarshalPublicKey(key.(*publicKey).falcon)
	if err != nil {
		return nil, err
	}
	return join(ec, pq), nil
}

func (s *scheme) ParsePublicKey(b []byte) (crypto.PublicKey, error) {
	ec, pq, err := s.split("public key", b)
	if err != nil {
		return nil, err
	}
	key := &publicKey{scheme: s}
	if key.ecdsa, err = ecdsa.ParseUncompressedPublicKey(s.curve(), ec); err != nil {
		return nil, fmt.Errorf("ecdsafalcon: ECDSA half of the %s public key: %w", s.name, err)
	}
	if key.falcon, err = s.falcon.ParsePublicKey(pq); err != nil {
		return nil, err
	}
	return key, nil
}

// MarshalPrivateKey puts the SEC 1 key inside the OCTET STRING that holds a
// Falcon private key, in front of what was there.
func (s *scheme) MarshalPrivateKey(key crypto.Signer) ([]byte, error) {
	k, ok := key.(*privateKey)
	if !ok || k.public.scheme != s {
		return nil, s.wrongKey(key)
	}
	ec, pq := k.halves()
	first, err := x509.MarshalECPrivateKey(ec)
	if err != nil {
		return nil, err
	}
	wrapped, err := s.falcon.MarshalPrivateKey(pq)
	if err != nil {
		return nil, err
	}
	var second []byte
	if _, err := asn1.Unmarshal(wrapped, &second); err != nil {
		return nil, err
	}
	return asn1.Marshal(join(first, second))
}

func (s *scheme) ParsePrivateKey(b []byte) (crypto.Signer, error) {
	var content []byte
	if rest, err := asn1.Unmarshal(b, &content); err != nil || len(rest) > 0 {
		return nil, fmt.Errorf("ecdsafalcon: %s private key is not an OCTET STRING", s.name)
	}
	first, second, err := s.split("private key", content)
	if err != nil {
		return nil, err
	}
	ec, err := x509.ParseECPrivateKey(first)
	if err != nil || ec.Curve != s.curve() {
		return nil, fmt.Errorf("ecdsafalcon: %s private key does not begin with a key on %s", s.name, s.curve().Params().Name)
	}
	wrapped, err := asn1.Marshal(second)
	if err != nil {
		return nil, err
	}
	pq, err := s.falcon.ParsePrivateKey(wrapped)
	if err != nil {
		return nil, err
	}
	return s.newPrivateKey(ec, pq), nil
}
