package certpath

import (
	"errors"
	"fmt"

	"golang.org/x/crypto/cryptobyte/asn1"
)

// Content types (RFC 5652).
const (
	oidData          = "1.2.840.113549.1.7.1"
	oidSignedData    = "1.2.840.113549.1.7.2"
	oidEncryptedData = "1.2.840.113549.1.7.6"
)

var (
	field0 = asn1.Tag(0).Constructed().ContextSpecific()
	field1 = asn1.Tag(1).Constructed().ContextSpecific()

	errMalformedPKCS7 = errors.New("pki: malformed PKCS #7")
)

// typedValue opens a SEQUENCE of an OID and an explicit [0], as a ContentInfo and
// the bags of PKCS #12 are. The OID is empty if e is anything else.
func typedValue(e element) (oid string, value element) {
	if f := fields(e); begins(f, asn1.OBJECT_IDENTIFIER, field0) {
		if inner := children(f[1]); len(inner) == 1 {
			return oidString(f[0]), inner[0]
		}
	}
	return "", nil
}

// openPKCS7 returns the certificates and revocation lists of a SignedData
// (RFC 5652, Section 5.1). Any signatures in it are of no account.
func openPKCS7(ber []byte) (blocks []block, err error) {
	der, err := toDER(ber)
	if err != nil {
		return nil, err
	}
	oid, signedData := typedValue(der)
	if oid != "" && oid != oidSignedData {
		return nil, fmt.Errorf("pki: the PKCS #7 is a message of the type %s, and not a bundle of certificates", oid)
	}
	f := fields(signedData)
	if !begins(f, asn1.INTEGER, asn1.SET, asn1.SEQUENCE) {
		return nil, errMalformedPKCS7
	}
	f = f[3:]
	for _, part := range []struct {
		tag   asn1.Tag
		label string
	}{{field0, labelCertificate}, {field1, labelCRL}} {
		if begins(f, part.tag) {
			for _, e := range children(f[0]) {
				blocks = append(blocks, block{label: part.label, der: e})
			}
			f = f[1:]
		}
	}
	if len(f) != 1 || !begins(f, asn1.SET) {
		return nil, errMalformedPKCS7
	}
	if len(blocks) == 0 {
		return nil, errors.New("pki: the PKCS #7 holds no certificate and no revocation list")
	}
	return blocks, nil
}
