package certpath

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"strings"
)

const (
	oidCommonName   = "2.5.4.3"
	oidEmailAddress = "1.2.840.113549.1.9.1"
)

// attributeNames are the short names that OpenSSL prints.
var attributeNames = map[string]string{
	oidCommonName: "CN", "2.5.4.4": "SN", "2.5.4.5": "serialNumber", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST",
	"2.5.4.9": "street", "2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.12": "title", "2.5.4.13": "description",
	"2.5.4.15": "businessCategory", "2.5.4.17": "postalCode", "2.5.4.41": "name", "2.5.4.42": "GN", "2.5.4.43": "initials",
	"2.5.4.44": "generationQualifier", "2.5.4.46": "dnQualifier", "2.5.4.65": "pseudonym", "2.5.4.97": "organizationIdentifier",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
	oidEmailAddress: "emailAddress", "1.2.840.113549.1.9.2": "unstructuredName",
	"1.3.6.1.4.1.311.60.2.1.1": "jurisdictionL", "1.3.6.1.4.1.311.60.2.1.2": "jurisdictionST", "1.3.6.1.4.1.311.60.2.1.3": "jurisdictionC",
}

var nameEscapes = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `+`, `\+`, `"`, `\"`, `<`, `\<`, `>`, `\>`, `;`, `\;`)

// FormatName returns a distinguished name in DER, such as a RawSubject, in the
// notation of RFC 4514. Unlike pkix.Name's String, it keeps the order and the
// grouping of the attributes, and gives all their values as text. It does not
// escape control characters.
func FormatName(der []byte) string {
	var name pkix.RDNSequence
	if !unmarshal(der, &name) {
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

// subjectOf names a certificate, or a template of one, in an error.
func subjectOf(cert *x509.Certificate) string { return formatOr(cert.RawSubject, cert.Subject) }
func issuerOf(cert *x509.Certificate) string  { return formatOr(cert.RawIssuer, cert.Issuer) }

func formatOr(der []byte, parsed pkix.Name) string {
	if len(der) == 0 {
		return parsed.String()
	}
	return FormatName(der)
}
