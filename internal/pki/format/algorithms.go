package format

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	"github.com/hybridtls/hybridtls/sig"
)

var (
	derNull = []byte{byte(asn1.NULL), 0}
	oqsArc  = []byte{0x2b, 0xce, 0x0f} // 1.3.9999
)

// An unknownOIDError is about an algorithm that no scheme of the table has.
type unknownOIDError struct{ oid asn.Element }

func (e unknownOIDError) Error() string { return "pki: unknown algorithm OID " + asn.OIDString(e.oid) }
func (e unknownOIDError) Unwrap() error { return x509.ErrUnsupportedAlgorithm }

func isUnknownOID(err error) bool {
	_, ok := errors.AsType[unknownOIDError](err)
	return ok
}

// Lookup returns the scheme that an AlgorithmIdentifier names.
func (s *Table) Lookup(algorithm asn.Element) (sig.X509Scheme, error) {
	f := asn.Fields(algorithm)
	if !asn.Begins(f, asn1.OBJECT_IDENTIFIER) {
		return nil, errors.New("pki: malformed algorithm identifier")
	}
	scheme := s.byOID[string(f[0])]
	if scheme == nil {
		return nil, unknownOIDError{f[0]}
	}
	// Some CAs write a NULL after the experimental OIDs. The standards for the
	// other schemes forbid it.
	tolerated := len(f) == 2 && bytes.Equal(f[1], derNull) && bytes.HasPrefix(f[0].Content(), oqsArc)
	if len(f) > 1 && !tolerated {
		return nil, fmt.Errorf("pki: the algorithm %s takes no parameters", scheme.Name())
	}
	return scheme, nil
}

// SignatureScheme returns the scheme of the table that the envelope names, or nil.
func (s *Table) SignatureScheme(der []byte) sig.X509Scheme {
	envelope, err := asn.SplitSigned(der)
	if err != nil {
		return nil
	}
	scheme, _ := s.Lookup(envelope.Algorithm)
	return scheme
}

// identifier returns the AlgorithmIdentifier to write for scheme.
func identifier(scheme sig.X509Scheme) (asn.Element, error) {
	if oids := scheme.OIDs(); len(oids) > 0 {
		var b cryptobyte.Builder
		b.AddASN1ObjectIdentifier(oids[0])
		if oid, err := b.Bytes(); err == nil {
			return asn.Encode(asn1.SEQUENCE, oid), nil
		}
	}
	return nil, fmt.Errorf("pki: the scheme %s has no valid OID", scheme.Name())
}
