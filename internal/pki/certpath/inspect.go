package certpath

import (
	"crypto/x509"
	"crypto/x509/pkix"
	stdasn1 "encoding/asn1"
	"math/big"
	"slices"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// An Entry is a certificate as a file has it, whether or not it can be used.
type Entry struct {
	// Cert has all that could be read. If the entry is unusable, it is only fit to be shown.
	Cert *x509.Certificate

	// Unusable says why the certificate cannot be used, as for an unknown algorithm, or is nil.
	Unusable error

	// Withheld is those of x509.ExtKeyUsageServerAuth and x509.ExtKeyUsageClientAuth
	// for which the settings of a TRUSTED CERTIFICATE block do not trust it.
	Withheld []x509.ExtKeyUsage
}

// Entries is [File.Certificates] for showing a file. Only a damaged certificate is an error.
func (f *File) Entries() ([]Entry, error) { return decodeAll(f, labelCertificate, f.set.entry) }

func (s *Set) entry(b block) (Entry, error) {
	cert, err := s.usableCertificate(b)
	if err != nil {
		if cert = salvage(b.der); cert == nil {
			return Entry{}, err
		}
	}
	return Entry{cert, err, b.withheld}, nil
}

func (s *Set) usableCertificate(b block) (*x509.Certificate, error) {
	cert, err := s.ParseCertificate(b.der)
	if err == nil && cert.PublicKey == nil {
		_, err = s.ParsePKIXPublicKey(cert.RawSubjectPublicKeyInfo)
	}
	return cert, err
}

// salvage parses a sound certificate that crypto/x509 refuses for its serial number,
// its key or an extension, by leaving those out. It returns nil for a damaged one.
func salvage(der []byte) *x509.Certificate {
	envelope, err := splitSigned(der)
	all, f := certFields(envelope.message)
	if _, berErr := toDER(der); err != nil || berErr != nil || len(f) <= certKeyField {
		return nil
	}
	serial, info := new(big.Int), f[certKeyField]
	if in := cryptobyte.String(f[0]); !in.ReadASN1Integer(serial) || !begins(fields(info), asn1.SEQUENCE, asn1.BIT_STRING) {
		return nil
	}
	f[0] = encode(asn1.INTEGER, element{1})
	f[certKeyField] = encode(asn1.SEQUENCE, encode(asn1.SEQUENCE, encodeOID("2.999")), bitString(nil))
	for _, kept := range [][]element{all, all[:len(all)-len(f)+certKeyField+1]} {
		cert, err := x509.ParseCertificate(encode(asn1.SEQUENCE, encode(asn1.SEQUENCE, kept...), envelope.algorithm, bitString(envelope.signature)))
		if err == nil {
			cert.Raw, cert.RawTBSCertificate, cert.RawSubjectPublicKeyInfo, cert.SerialNumber = der, envelope.message, info, serial
			return cert
		}
	}
	return nil
}

// AlgorithmOIDs returns the OIDs of a certificate's key and of its signature, in
// dotted form. That of the key is followed by its curve's, if it names one.
func AlgorithmOIDs(cert *x509.Certificate) (key, signature string) {
	describe := func(algorithm element) (text string) {
		f := fields(algorithm)
		if begins(f, asn1.OBJECT_IDENTIFIER) {
			text = oidString(f[0])
		}
		if begins(f, asn1.OBJECT_IDENTIFIER, asn1.OBJECT_IDENTIFIER) {
			text += " with " + oidString(f[1])
		}
		return text
	}
	if f := fields(cert.RawSubjectPublicKeyInfo); len(f) > 0 {
		key = describe(f[0])
	}
	envelope, _ := splitSigned(cert.Raw)
	return key, describe(envelope.algorithm)
}

// parseCRL is x509.ParseRevocationList that also reads version 1, which is
// version 2 without the version field and without extensions.
func parseCRL(der []byte) (*x509.RevocationList, error) {
	envelope, err := splitSigned(der)
	if err != nil {
		return nil, err
	}
	if !begins(fields(envelope.message), asn1.SEQUENCE) {
		return x509.ParseRevocationList(der)
	}
	versioned := encode(asn1.SEQUENCE, encode(asn1.INTEGER, element{1}), envelope.message.content())
	crl, err := x509.ParseRevocationList(encode(asn1.SEQUENCE, versioned, envelope.algorithm, bitString(envelope.signature)))
	if err != nil {
		return nil, err
	}
	crl.Raw, crl.RawTBSRevocationList, crl.Signature = der, envelope.message, envelope.signature
	return crl, nil
}

func findExtension(list []pkix.Extension, id stdasn1.ObjectIdentifier) []byte {
	if i := slices.IndexFunc(list, func(e pkix.Extension) bool { return e.Id.Equal(id) }); i >= 0 {
		return list[i].Value
	}
	return nil
}
