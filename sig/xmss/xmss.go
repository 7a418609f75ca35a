package xmss

import (
	"crypto"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/sig"
)

// All returns the 33 parameter sets with 256-bit hashes, those of XMSS first.
func All() []sig.X509Scheme { return slices.Clone(schemes) }

// Named returns the scheme with a name such as "xmss_sha2_10_256" or
// "xmssmt_shake256_20_2_256", or nil.
func Named(name string) sig.X509Scheme {
	if i := slices.IndexFunc(schemes, func(s sig.X509Scheme) bool { return s.Name() == name }); i >= 0 {
		return schemes[i]
	}
	return nil
}

var schemes = func() (list []sig.X509Scheme) {
	single, multi := parameterSets()
	for _, family := range []*scheme{
		{name: "xmss", code: 0xFFD0, arc: 34, sets: single},
		{name: "xmssmt", code: 0xFFE0, arc: 35, sets: multi},
	} {
		family.family = family
		for i, p := range family.sets {
			code := family.code + 1 + tls.SignatureScheme(i)
			list = append(list, &scheme{name: p.name, code: code, arc: family.arc, sets: []*params{p}, family: family})
		}
	}
	return list
}()

// A scheme is one parameter set, or the family of all that share an OID.
type scheme struct {
	name   string
	code   tls.SignatureScheme // from the range for private use, and only for reports
	arc    int                 // under 1.3.6.1.5.5.7.6
	sets   []*params
	family *scheme
	report func(done, total int) // may be nil
}

func (s *scheme) Name() string                   { return s.name }
func (s *scheme) CodePoint() tls.SignatureScheme { return s.code }
func (s *scheme) PostQuantum() bool              { return true }
func (s *scheme) CAOnly() bool                   { return true }
func (s *scheme) Family() sig.X509Scheme         { return s.family }

func (s *scheme) OIDs() []asn1.ObjectIdentifier {
	return []asn1.ObjectIdentifier{{1, 3, 6, 1, 5, 5, 7, 6, s.arc}}
}

// WithProgress counts the leaves of the trees.
func (s *scheme) WithProgress(report func(done, total int)) sig.Scheme {
	reporting := *s
	reporting.report = report
	return &reporting
}

func (s *scheme) GenerateKey() (crypto.Signer, error) {
	if len(s.sets) > 1 {
		return nil, fmt.Errorf("xmss: a new key needs a parameter set, such as %s", s.sets[0].name)
	}
	var seeds [3 * n]byte
	rand.Read(seeds[:])
	return deriveKey(s.sets[0], &seeds, s.report), nil
}

func (s *scheme) Accepts(key crypto.PublicKey) bool {
	k, ok := key.(*publicKey)
	return ok && slices.Contains(s.sets, k.params)
}

func (s *scheme) own(key crypto.PublicKey) (*publicKey, error) {
	if !s.Accepts(key) {
		return nil, fmt.Errorf("xmss: this %T is not a key for %s", key, s.name)
	}
	return key.(*publicKey), nil
}

func (s *scheme) Sign(key crypto.Signer, message []byte) ([]byte, error) {
	if _, err := s.own(key.Public()); err != nil {
		return nil, err
	}
	return crypto.SignMessage(key, rand.Reader, message, crypto.Hash(0))
}

func (s *scheme) Verify(key crypto.PublicKey, message, signature []byte) error {
	k, err := s.own(key)
	if err != nil {
		return err
	}
	return k.verify(message, signature)
}

func (s *scheme) MarshalPublicKey(key crypto.PublicKey) ([]byte, error) {
	k, err := s.own(key)
	if err != nil {
		return nil, err
	}
	return k.bytes(), nil
}

func (s *scheme) ParsePublicKey(b []byte) (crypto.PublicKey, error) {
	if len(b) != publicKeySize {
		return nil, fmt.Errorf("xmss: %s public key is %d bytes, want %d, as in the sets with 256-bit hashes", s.name, len(b), publicKeySize)
	}
	code := binary.BigEndian.Uint32(b)
	for _, p := range s.sets {
		if p.typeCode == code {
			return &publicKey{p, node(b[4:]), node(b[4+n:])}, nil
		}
	}
	return nil, fmt.Errorf("xmss: the parameter set %#x is not supported as %s", code, s.name)
}

// MarshalPrivateKey leaves out the state, so the result cannot sign by itself.
func (s *scheme) MarshalPrivateKey(key crypto.Signer) ([]byte, error) {
	k, ok := key.(*privateKey)
	if !ok || !s.Accepts(k.public) {
		return nil, fmt.Errorf("xmss: this %T is not a private key for %s", key, s.name)
	}
	return k.bytes(), nil
}

// ParsePrivateKey reads only our own format. The key of another program has a
// state that the program may go on using.
func (s *scheme) ParsePrivateKey(b []byte) (crypto.Signer, error) {
	if len(b) != privateKeySize || b[0] != keyVersion {
		return nil, fmt.Errorf("xmss: %s private key of %d bytes is not in our format, which has %d and begins with version %d",
			s.name, len(b), privateKeySize, keyVersion)
	}
	public, err := s.ParsePublicKey(b[1:][:publicKeySize])
	if err != nil {
		return nil, err
	}
	seeds := b[1+publicKeySize:]
	k := newPrivateKey(public.(*publicKey), secrets{node(seeds), node(seeds[n:])})
	if subtle.ConstantTimeCompare(k.bytes(), b) != 1 {
		return nil, errors.New("xmss: the private key is damaged: its checksum is wrong")
	}
	return k, nil
}
