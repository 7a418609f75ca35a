// Package sig is the plug-in point for signature schemes in TLS 1.3 and X.509.
//
// The schemes that crypto/tls has are values in this package. Falcon, ML-DSA
// and the others are in the packages below it. To bring your own, implement
// [X509Scheme], or wrap one of circl's with [FromCircl].
package sig

import (
	"crypto"
	"crypto/tls"
	"encoding/asn1"
)

// A Scheme makes and checks the signatures of one TLS SignatureScheme.
// Its methods must be safe for concurrent use.
type Scheme interface {
	// Name is the name in reports and on the command line, such as "falcon512".
	Name() string

	// CodePoint is the number that stands for the scheme on the wire.
	CodePoint() tls.SignatureScheme

	// PostQuantum reports whether the scheme is believed to resist a quantum computer.
	PostQuantum() bool

	// GenerateKey returns a fresh private key.
	GenerateKey() (crypto.Signer, error)

	// Accepts reports whether key is a public key of this scheme.
	Accepts(key crypto.PublicKey) bool

	// Sign signs the whole message, and hashes it first if the scheme calls for
	// that. The key is any signer whose public key the scheme accepts, so it
	// may live in hardware.
	Sign(key crypto.Signer, message []byte) ([]byte, error)

	// Verify returns nil only if signature is key's signature of the whole message.
	Verify(key crypto.PublicKey, message, signature []byte) error
}

// An X509Scheme is a [Scheme] that brings its own encodings for certificates
// and key files, because crypto/x509 does not have them. One object identifier
// names both the key and the signature algorithm, and has no parameters.
type X509Scheme interface {
	Scheme

	// OIDs returns the identifier to write, and then earlier ones that are only read.
	OIDs() []asn1.ObjectIdentifier

	// MarshalPublicKey returns the content of a SubjectPublicKeyInfo's BIT STRING.
	MarshalPublicKey(key crypto.PublicKey) ([]byte, error)

	// ParsePublicKey validates and decodes what MarshalPublicKey returns.
	ParsePublicKey(b []byte) (crypto.PublicKey, error)

	// MarshalPrivateKey returns the content of PKCS #8's privateKey OCTET STRING.
	MarshalPrivateKey(key crypto.Signer) ([]byte, error)

	// ParsePrivateKey validates and decodes what MarshalPrivateKey returns, and
	// any other layout in which the scheme's keys are found.
	ParsePrivateKey(b []byte) (crypto.Signer, error)
}

// CAOnly reports whether scheme signs only certificates and revocation lists,
// and never a handshake. A scheme says so with a method "CAOnly() bool".
func CAOnly(scheme Scheme) bool {
	s, ok := scheme.(interface{ CAOnly() bool })
	return ok && s.CAOnly()
}

// Family returns the scheme that the OID of scheme stands for, which is usually
// scheme itself. Where several parameter sets share an OID, and only a key tells them
// apart, each has a method "Family() X509Scheme". That returns one scheme for
// all of them, which parses and accepts the keys of any, and verifies with them.
func Family(scheme X509Scheme) X509Scheme {
	if s, ok := scheme.(interface{ Family() X509Scheme }); ok {
		return s.Family()
	}
	return scheme
}

// WithProgress returns scheme with a GenerateKey that calls report as it goes, one
// call at a time. A scheme whose keys take long to make offers that with a method
// "WithProgress(func(done, total int)) Scheme". Any other is returned as it is.
func WithProgress(scheme Scheme, report func(done, total int)) Scheme {
	if s, ok := scheme.(interface {
		WithProgress(func(done, total int)) Scheme
	}); ok {
		return s.WithProgress(report)
	}
	return scheme
}
