package format

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
)

const (
	OIDCommonName   = "2.5.4.3"
	OIDEmailAddress = "1.2.840.113549.1.9.1"
)

// attributeNames are the short names that OpenSSL prints.
var attributeNames = map[string]string{
	OIDCommonName: "CN", "2.5.4.4": "SN", "2.5.4.5": "serialNumber", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST",
	"2.5.4.9": "street", "2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.12": "title", "2.5.4.13": "description",
	"2.5.4.15": "businessCategory", "2.5.4.17": "postalCode", "2.5.4.41": "name", "2.5.4.42": "GN", "2.5.4.43": "initials",
	"2.5.4.44": "generationQualifier", "2.5.4.46": "dnQualifier", "2.5.4.65": "pseudonym", "2.5.4.97": "organizationIdentifier",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
	OIDEmailAddress: "emailAddress", "1.2.840.113549.1.9.2": "unstructuredName",
	"1.3.6.1.4.1.311.60.2.1.1": "jurisdictionL", "1.3.6.1.4.1.311.60.2.1.2": "jurisdictionST", "1.3.6.1.4.1.311.60.2.1.3": "jurisdictionC",
}

var nameEscapes = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `+`, `\+`, `"`, `\"`, `<`, `\<`, `>`, `\>`, `;`, `\;`)

// Name returns a distinguished name in DER, such as a RawSubject, in the
// notation of RFC 4514. Unlike pkix.Name's String, it keeps the order and the
// grouping of the attributes, and gives all their values as text. It does not
// escape control characters.
func Name(der []byte) string {
	var name pkix.RDNSequence
	if !asn.Unmarshal(der, &name) {
		return fmt.Sprintf("#%x", der)
	}
	var parts []string
	for _, rdn := range slices.Backward(name) {
		var group []string
		for _, attribute := range rdn {
			oid := attribute.Type.String()
			group = append(group, cmp.Or(attributeNames[oid], oid)+"="+formatValue(attribute.Value))
		}
		parts = append(parts, strings.Join(group, "+"))
	}
	return strings.Join(parts, ",")
}

func formatValue(value any) string {
	text := nameEscapes.Replace(fmt.Sprint(value))
	if before, ok := strings.CutSuffix(text, " "); ok && before != "" {
		text = before + `\ `
	}
	if strings.HasPrefix(text, " ") || strings.HasPrefix(text, "#") {
		text = `\` + text
	}
	return text
}

// CommonName returns the first common name in a result of [Name], or nothing.
func CommonName(name string) string {
	var attribute []byte
	for i := 0; i <= len(name); i++ {
		if i == len(name) || name[i] == ',' || name[i] == '+' {
			if value, ok := bytes.CutPrefix(attribute, []byte("CN=")); ok {
				return string(value)
			}
			attribute = attribute[:0]
			continue
		}
		if name[i] == '\\' && i+1 < len(name) {
			i++
		}
		attribute = append(attribute, name[i])
	}
	return ""
}

// SubjectOf names a certificate, or a template of one, in an error.
func SubjectOf(cert *x509.Certificate) string { return formatOr(cert.RawSubject, cert.Subject) }

// IssuerOf is [SubjectOf] for the certificate's issuer.
func IssuerOf(cert *x509.Certificate) string { return formatOr(cert.RawIssuer, cert.Issuer) }

func formatOr(der []byte, parsed pkix.Name) string {
	if len(der) == 0 {
		return parsed.String()
	}
	return Name(der)
}

// SameName compares parsed names without regard to string types, case and extra
// spaces (Section 7.1). The tool that signs a list may spell its CA's name anew.
func SameName(a, b pkix.Name) bool {
	return slices.EqualFunc(a.Names, b.Names, func(a, b pkix.AttributeTypeAndValue) bool {
		return a.Type.Equal(b.Type) &&
			slices.EqualFunc(strings.Fields(fmt.Sprint(a.Value)), strings.Fields(fmt.Sprint(b.Value)), strings.EqualFold)
	})
}

// SameCA reports whether two certificates have one subject and one key.
func SameCA(a, b *x509.Certificate) bool {
	return bytes.Equal(a.RawSubject, b.RawSubject) && bytes.Equal(a.RawSubjectPublicKeyInfo, b.RawSubjectPublicKeyInfo)
}
