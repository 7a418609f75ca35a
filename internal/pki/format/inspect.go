package format

import (
	"crypto/x509"
	"math/big"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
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

func (s *Table) entry(b block) (Entry, error) {
	cert, err := s.UsableCertificate(b.der)
	if err != nil {
		if cert = salvage(b.der); cert == nil {
			return Entry{}, err
		}
	}
	return Entry{cert, err, b.withheld}, nil
}

// UsableCertificate is [Table.ParseCertificate] for which a key of an unknown algorithm is an error.
func (s *Table) UsableCertificate(der []byte) (*x509.Certificate, error) {
	cert, err := s.ParseCertificate(der)
	if err == nil && cert.PublicKey == nil {
		_, err = s.ParsePKIXPublicKey(cert.RawSubjectPublicKeyInfo)
	}
	return cert, err
}

// salvage parses a sound certificate that crypto/x509 refuses for its serial number,
// its key or an extension, by leaving those out. It returns nil for a damaged one.
func salvage(der []byte) *x509.Certificate {
	envelope, err := asn.SplitSigned(der)
	all, f := asn.CertFields(envelope.Message)
	if _, berErr := asn.ToDER(der); err != nil || berErr != nil || len(f) <= asn.CertKeyField {
		return nil
	}
	serial, info := new(big.Int), f[asn.CertKeyField]
	if in := cryptobyte.String(f[0]); !in.ReadASN1Integer(serial) || !asn.Begins(asn.Fields(info), asn1.SEQUENCE, asn1.BIT_STRING) {
		return nil
	}
	f[0] = asn.Encode(asn1.INTEGER, asn.Element{1})
	f[asn.CertKeyField] = asn.Encode(asn1.SEQUENCE, asn.Encode(asn1.SEQUENCE, asn.EncodeOID("2.999")), asn.BitString(nil))
	for _, kept := range [][]asn.Element{all, all[:len(all)-len(f)+asn.CertKeyField+1]} {
		cert, err := x509.ParseCertificate(asn.Encode(asn1.SEQUENCE, asn.Encode(asn1.SEQUENCE, kept...), envelope.Algorithm, asn.BitString(envelope.Signature)))
		if err == nil {
			cert.Raw, cert.RawTBSCertificate, cert.RawSubjectPublicKeyInfo, cert.SerialNumber = der, envelope.Message, info, serial
			return cert
		}
	}
	return nil
}

// AlgorithmOIDs returns the OIDs of a certificate's key and of its signature, in
// dotted form. That of the key is followed by its curve's, if it names one.
func AlgorithmOIDs(cert *x509.Certificate) (key, signature string) {
	describe := func(algorithm asn.Element) (text string) {
		f := asn.Fields(algorithm)
		if asn.Begins(f, asn1.OBJECT_IDENTIFIER) {
			text = asn.OIDString(f[0])
		}
		if asn.Begins(f, asn1.OBJECT_IDENTIFIER, asn1.OBJECT_IDENTIFIER) {
			text += " with " + asn.OIDString(f[1])
		}
		return text
	}
	if f := asn.Fields(cert.RawSubjectPublicKeyInfo); len(f) > 0 {
		key = describe(f[0])
	}
	envelope, _ := asn.SplitSigned(cert.Raw)
	return key, describe(envelope.Algorithm)
}

// ParseCRL is x509.ParseRevocationList that also reads version 1, which is
// version 2 without the version field and without extensions.
func ParseCRL(der []byte) (*x509.RevocationList, error) {
	envelope, err := asn.SplitSigned(der)
	if err != nil {
		return nil, err
	}
	if !asn.Begins(asn.Fields(envelope.Message), asn1.SEQUENCE) {
		return x509.ParseRevocationList(der)
	}
	versioned := asn.Encode(asn1.SEQUENCE, asn.Encode(asn1.INTEGER, asn.Element{1}), envelope.Message.Content())
	crl, err := x509.ParseRevocationList(asn.Encode(asn1.SEQUENCE, versioned, envelope.Algorithm, asn.BitString(envelope.Signature)))
	if err != nil {
		return nil, err
	}
	crl.Raw, crl.RawTBSRevocationList, crl.Signature = der, envelope.Message, envelope.Signature
	return crl, nil
}
