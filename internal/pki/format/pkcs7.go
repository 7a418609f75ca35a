package format

import (
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
)

// Content types (RFC 5652).
const (
	oidData          = "1.2.840.113549.1.7.1"
	oidSignedData    = "1.2.840.113549.1.7.2"
	oidEncryptedData = "1.2.840.113549.1.7.6"
)

var errMalformedPKCS7 = errors.New("pki: malformed PKCS #7")

// typedValue opens a SEQUENCE of an OID and an explicit [0], as a ContentInfo and
// the bags of PKCS #12 are. The OID is empty if e is anything else.
func typedValue(e asn.Element) (oid string, value asn.Element) {
	if f := asn.Fields(e); asn.Begins(f, asn1.OBJECT_IDENTIFIER, asn.Field0) {
		if inner := asn.Children(f[1]); len(inner) == 1 {
			return asn.OIDString(f[0]), inner[0]
		}
	}
	return "", nil
}

// openPKCS7 returns the certificates and revocation lists of a SignedData
// (RFC 5652, Section 5.1). Any signatures in it are of no account.
func openPKCS7(ber []byte) (blocks []block, err error) {
	der, err := asn.ToDER(ber)
	if err != nil {
		return nil, err
	}
	oid, signedData := typedValue(der)
	if oid != "" && oid != oidSignedData {
		return nil, fmt.Errorf("pki: the PKCS #7 is a message of the type %s, and not a bundle of certificates", oid)
	}
	f := asn.Fields(signedData)
	if !asn.Begins(f, asn1.INTEGER, asn1.SET, asn1.SEQUENCE) {
		return nil, errMalformedPKCS7
	}
	f = f[3:]
	for _, part := range []struct {
		tag   asn1.Tag
		label string
	}{{asn.Field0, labelCertificate}, {asn.Field1, labelCRL}} {
		if asn.Begins(f, part.tag) {
			for _, e := range asn.Children(f[0]) {
				blocks = append(blocks, block{label: part.label, der: e})
			}
			f = f[1:]
		}
	}
	if len(f) != 1 || !asn.Begins(f, asn1.SET) {
		return nil, errMalformedPKCS7
	}
	if len(blocks) == 0 {
		return nil, errors.New("pki: the PKCS #7 holds no certificate and no revocation list")
	}
	return blocks, nil
}
