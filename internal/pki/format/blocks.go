package format

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pemfile"
	"github.com/hybridtls/hybridtls/internal/pki/asn"
)

// PEM labels (RFC 7468, and OpenSSL's older ones).
const (
	labelCertificate  = "CERTIFICATE"
	labelRequest      = "CERTIFICATE REQUEST"
	labelCRL          = "X509 CRL"
	labelPublicKey    = "PUBLIC KEY"
	labelKey          = "PRIVATE KEY"
	labelEncryptedKey = "ENCRYPTED PRIVATE KEY"
	labelRSAKey       = "RSA PRIVATE KEY"
	labelECKey        = "EC PRIVATE KEY"
	labelPKCS7        = "PKCS7"
	labelPKCS12       = "PKCS12"
	labelTrusted      = "TRUSTED CERTIFICATE"
	labelUnknown      = "UNKNOWN DER"
)

// A block is one object in a file. In a DER file its label is inferred.
type block struct {
	label           string
	der             []byte
	legacyEncrypted bool               // RFC 1421 headers say that der is ciphertext
	withheld        []x509.ExtKeyUsage // see Entry
}

// kind is the label, with the variants of one kind of object merged.
func (b block) kind() string {
	switch {
	case strings.HasSuffix(b.label, labelKey):
		return labelKey
	case b.label == "X509 CERTIFICATE":
		return labelCertificate
	case b.label == "NEW CERTIFICATE REQUEST":
		return labelRequest
	}
	return b.label
}

// splitBlocks finds the objects in a file.
func splitBlocks(data []byte) ([]block, error) {
	if len(data) > MaxFileSize {
		return nil, tooLarge(int64(len(data)))
	}
	if countSequences(data) > pemfile.MaxBlocks {
		return nil, pemfile.ErrTooMany
	}
	if blocks, ok := splitDER(data); ok {
		return blocks, nil
	}
	if len(data) > 1 && data[0] == byte(asn1.SEQUENCE) && data[1] >= 0x80 && data[1] <= 0x84 {
		der, err := asn.ToDER(data)
		if label := sniff(der); err == nil && (label == labelPKCS7 || label == labelPKCS12) {
			return []block{{label: label, der: der}}, nil
		}
		if err == nil && sniff(der) == labelRequest { // whose signature is over the bytes as they are
			return []block{{label: labelRequest, der: bytes.Clone(data)}}, nil
		}
		// A SEQUENCE with a long length is not how any text begins.
		return nil, errors.New("pki: the DER is cut off or has stray bytes after it")
	}
	if bytes.HasPrefix(data, []byte("\xfe\xed\xfe\xed")) || bytes.HasPrefix(data, []byte("\xce\xce\xce\xce")) {
		return nil, errors.New("pki: it is a Java key store in the old JKS or JCEKS format; " +
			"convert it with keytool -importkeystore -srckeystore FILE -destkeystore NEW.p12")
	}
	if holdsSignedDER(data) {
		return nil, errors.New("pki: DER is mixed with text; convert it to PEM before joining files")
	}
	if decoded, ok := fromBase64(data); ok {
		return splitBlocks(decoded)
	}
	found, err := pemfile.Blocks(data)
	if err == nil && len(found) == 0 && bytes.Contains(data, []byte(base64PEM)) {
		return nil, errors.New("pki: it has PEM in base64 among other text, as a whole Kubernetes secret does; put the one value in a file of its own")
	}
	blocks := make([]block, len(found))
	for i, b := range found {
		blocks[i] = block{label: b.Type, der: b.Bytes, legacyEncrypted: len(b.Headers) > 0}
	}
	return blocks, err
}

// unwrap replaces the blocks that wrap certificates without a password by what they hold.
func unwrap(blocks []block) (plain []block, err error) {
	for i, b := range blocks {
		inner := []block{b}
		switch {
		case b.label == labelTrusted:
			inner[0], err = openTrusted(b.der)
		case b.label == labelPKCS7 || b.label == "CMS" || b.label == "PKCS #7 SIGNED DATA" || b.kind() == labelCertificate && isPKCS7(b.der):
			inner, err = openPKCS7(b.der)
		}
		if err != nil {
			return nil, Within(fmt.Sprintf("block %d", i+1), err)
		}
		plain = append(plain, inner...)
	}
	return plain, nil
}

// isPKCS7 finds what Windows labels as a certificate.
func isPKCS7(ber []byte) bool {
	_, _, content, ok := asn.BerHeader(ber)
	return ok && bytes.HasPrefix(content, asn.EncodeOID(oidSignedData))
}

func openTrusted(der []byte) (block, error) {
	var cert cryptobyte.String
	var withheld []x509.ExtKeyUsage
	settings := cryptobyte.String(der)
	ok := settings.ReadASN1Element(&cert, asn1.SEQUENCE)
	if ok && !settings.Empty() {
		withheld, ok = parseTrustSettings(settings)
	}
	if !ok {
		return block{}, errors.New("pki: a certificate or the trust settings after it are damaged")
	}
	return block{label: labelCertificate, der: cert, withheld: withheld}, nil
}

func splitDER(data []byte) (blocks []block, ok bool) {
	for in := cryptobyte.String(bytes.Clone(data)); len(bytes.TrimLeft(in, "\r\n")) > 0; {
		var der cryptobyte.String
		if !in.ReadASN1Element(&der, asn1.SEQUENCE) || len(asn.Fields(der)) == 0 {
			return nil, false
		}
		if last := len(blocks) - 1; last >= 0 && blocks[last].label == labelCertificate && sniff(der) == labelUnknown {
			blocks[last] = block{label: labelTrusted, der: slices.Concat(blocks[last].der, der)}
			continue
		}
		blocks = append(blocks, block{label: sniff(der), der: der})
	}
	return blocks, true
}

// countSequences counts those with which data begins, and takes no memory for them.
func countSequences(data cryptobyte.String) (n int) {
	for data.SkipASN1(asn1.SEQUENCE) {
		n++
	}
	return n
}

// holdsSignedDER reports whether a certificate or a CRL in DER is somewhere in
// data, where it would pass for the text around the blocks.
func holdsSignedDER(data []byte) bool {
	for i := range len(data) - 1 {
		if data[i] != byte(asn1.SEQUENCE) || data[i+1] <= 0x80 {
			continue
		}
		var der cryptobyte.String
		if in := cryptobyte.String(data[i:]); in.ReadASN1Element(&der, asn1.SEQUENCE) {
			if _, err := asn.SplitSigned(der); err == nil {
				return true
			}
		}
	}
	return false
}

// sniff returns the PEM label that the outline of der calls for.
func sniff(der []byte) string {
	const seq, integer = asn1.SEQUENCE, asn1.INTEGER
	switch f := asn.Fields(der); {
	case asn.Begins(f, seq, seq, asn1.BIT_STRING):
		tbs := asn.Fields(f[0])
		if slices.ContainsFunc(tbs, asn.IsTime) {
			return labelCRL
		}
		if len(tbs) <= 4 {
			return labelRequest
		}
		return labelCertificate
	case asn.Begins(f, seq, asn1.BIT_STRING):
		return labelPublicKey
	case asn.Begins(f, seq, asn1.OCTET_STRING):
		return labelEncryptedKey
	case asn.Begins(f, integer, seq, asn1.OCTET_STRING):
		return labelKey
	case asn.Begins(f, integer, integer, integer):
		return labelRSAKey
	case asn.Begins(f, integer, asn1.OCTET_STRING):
		return labelECKey
	case asn.Begins(f, integer, seq):
		return labelPKCS12
	case asn.Begins(f, asn1.OBJECT_IDENTIFIER):
		return labelPKCS7
	}
	return labelUnknown
}
