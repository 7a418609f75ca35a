package falcon

import (
	"crypto"
	"crypto/rand"
	"crypto/sha3"
	"crypto/tls"
	"encoding/asn1"
	"errors"
	"fmt"

	"github.com/hybridtls/hybridtls/sig"
)

const (
	maxDegree = 1024
	nonceSize = 40
	seedSize  = 48

	// An encoding's first byte is one of these plus logn (Sections 3.11.3 to 3.11.5).
	publicKeyHeader  = 0x00
	signatureHeader  = 0x30
	privateKeyHeader = 0x50
)

// params holds what depends on the degree alone (Section 3.13, Table 3.3).
type params struct {
	logn       int
	fgBits     int   // width of a coefficient of f or g in a private key
	normBound  int64 // largest squared norm of a valid (s1, s2)
	paddedSize int
	maxSize    int // of a plain signature
	sigmaMin   float64
	invSigma   float64
}

var (
	params512 = params{
		logn: 9, fgBits: 6, normBound: 34034726, paddedSize: 666, maxSize: 752,
		sigmaMin: 1.2778336969128337, invSigma: 0.006033669668157724,
	}
	params1024 = params{
		logn: 10, fgBits: 5, normBound: 70265242, paddedSize: 1280, maxSize: 1462,
		sigmaMin: 1.298280334344292, invSigma: 0.005938645309533116,
	}
)

func (p *params) n() int              { return 1 << p.logn }
func (p *params) publicKeySize() int  { return 1 + p.n()*hBits/8 }
func (p *params) privateKeySize() int { return 1 + p.n()*(2*p.fgBits+bigFBits)/8 }

// A Scheme is Falcon at one size, with plain or padded signatures.
// Get one from [Falcon512] or its siblings; the zero value is not usable.
type Scheme struct {
	params
	name      string
	codePoint tls.SignatureScheme
	arcs      []int // the last arc of each OID under 1.3.9999.3, newest first
	padded    bool
}

var _ sig.X509Scheme = (*Scheme)(nil)

var (
	falcon512        = &Scheme{params512, "falcon512", 0xFED7, []int{11, 6, 1}, false}
	falcon1024       = &Scheme{params1024, "falcon1024", 0xFEDA, []int{14, 9, 4}, false}
	falconPadded512  = &Scheme{params512, "falconpadded512", 0xFEDC, []int{16}, true}
	falconPadded1024 = &Scheme{params1024, "falconpadded1024", 0xFEDF, []int{19}, true}
)

// Falcon512 returns Falcon-512, whose signatures have about 655 bytes.
func Falcon512() *Scheme { return falcon512 }

// Falcon1024 returns Falcon-1024, whose signatures have about 1270 bytes.
func Falcon1024() *Scheme { return falcon1024 }

// FalconPadded512 returns Falcon-512 with signatures of exactly 666 bytes.
func FalconPadded512() *Scheme { return falconPadded512 }

// FalconPadded1024 returns Falcon-1024 with signatures of exactly 1280 bytes.
func FalconPadded1024() *Scheme { return falconPadded1024 }

// Name returns the scheme's name, such as "falcon512".
func (s *Scheme) Name() string { return s.name }

// CodePoint returns the scheme's number in TLS.
func (s *Scheme) CodePoint() tls.SignatureScheme { return s.codePoint }

// PostQuantum returns true.
func (s *Scheme) PostQuantum() bool { return true }

// OIDs returns the current object identifier, and then the earlier ones.
func (s *Scheme) OIDs() []asn1.ObjectIdentifier {
	oids := make([]asn1.ObjectIdentifier, len(s.arcs))
	for i, arc := range s.arcs {
		oids[i] = asn1.ObjectIdentifier{1, 3, 9999, 3, arc}
	}
	return oids
}

// Accepts reports whether key is a [*PublicKey] of this very scheme. Plain and
// padded keys are told apart, because TLS negotiates them separately.
func (s *Scheme) Accepts(key crypto.PublicKey) bool {
	k, ok := key.(*PublicKey)
	return ok && k != nil && k.scheme == s
}

// GenerateKey returns a fresh [*PrivateKey].
func (s *Scheme) GenerateKey() (crypto.Signer, error) {
	var seed [seedSize]byte
	rand.Read(seed[:])
	defer clear(seed[:])
	random := sha3.NewSHAKE256()
	random.Write(seed[:])
	defer random.Reset()
	return s.generateKeyVarTime(random), nil
}

// Sign signs the whole message. The key is a [*PrivateKey], or any other signer
// whose public key the scheme accepts.
func (s *Scheme) Sign(key crypto.Signer, message []byte) ([]byte, error) {
	if key == nil {
		return nil, errors.New("falcon: private key is nil")
	}
	if _, err := s.ownKey(key.Public()); err != nil {
		return nil, err
	}
	return key.Sign(rand.Reader, message, crypto.Hash(0))
}

// Verify returns nil only if signature is key's signature of the whole message.
// Under plain and padded schemes alike, the signature may have no padding, or
// zeros up to exactly the padded size.
func (s *Scheme) Verify(key crypto.PublicKey, message, signature []byte) error {
	k, err := s.ownKey(key)
	if err != nil {
		return err
	}
	return k.verify(message, signature)
}

// ownKey returns key if the scheme accepts it, or else says what it is.
func (s *Scheme) ownKey(key crypto.PublicKey) (*PublicKey, error) {
	k, ok := key.(*PublicKey)
	switch {
	case !ok:
		return nil, fmt.Errorf("falcon: key is a %T, want a %s public key", key, s.name)
	case k == nil || k.scheme == nil:
		return nil, errEmptyKey
	case k.scheme != s:
		return nil, fmt.Errorf("falcon: key is for %s, want %s", k.scheme.name, s.name)
	}
	return k, nil
}
