package ca

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	stdasn1 "encoding/asn1"
	"fmt"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// Requested describes all that a request holds besides its key and subject, such
// as "DNS name example.com" or "extended key usage clientAuth". It does not give
// the values of attributes, of which one is a password.
func Requested(request *x509.CertificateRequest) []string {
	items := describeExtensions(request.Extensions)
	if f := asn.Fields(request.RawTBSCertificateRequest); len(f) > asn.RequestKeyField+1 {
		for _, attribute := range asn.Children(f[asn.RequestKeyField+1]) {
			const extensionRequest = "1.2.840.113549.1.9.14"
			if parts := asn.Fields(attribute); asn.Begins(parts, asn1.OBJECT_IDENTIFIER) && asn.OIDString(parts[0]) != extensionRequest {
				items = append(items, "attribute "+nameOfOID(asn.OIDString(parts[0])))
			}
		}
	}
	return items
}

// LeftOut returns what is [Requested] and is not in cert.
func LeftOut(request *x509.CertificateRequest, cert *x509.Certificate) []string {
	granted := make(map[string]bool)
	for _, item := range describeExtensions(cert.Extensions) {
		granted[item] = true
	}
	return slices.DeleteFunc(Requested(request), func(item string) bool { return granted[item] })
}

var oidNames = map[string]string{
	format.OIDServerAuth: "serverAuth", format.OIDClientAuth: "clientAuth", format.OIDAnyUsage: "any",
	"1.3.6.1.5.5.7.3.3": "codeSigning", "1.3.6.1.5.5.7.3.4": "emailProtection",
	"1.3.6.1.5.5.7.3.8": "timeStamping", "1.3.6.1.5.5.7.3.9": "OCSPSigning",
	"2.5.29.14": "subjectKeyIdentifier", "2.5.29.30": "nameConstraints", "2.5.29.31": "cRLDistributionPoints",
	"2.5.29.32": "certificatePolicies", "1.3.6.1.5.5.7.1.1": "authorityInfoAccess", "1.3.6.1.5.5.7.1.24": "tlsFeature",
	"1.2.840.113549.1.9.2": "unstructuredName", "1.2.840.113549.1.9.7": "challengePassword",
	"1.3.6.1.4.1.311.20.2.3": "userPrincipalName",
}

func nameOfOID(oid string) string { return cmp.Or(oidNames[oid], oid) }

var keyUsageNames = []string{"digitalSignature", "nonRepudiation", "keyEncipherment", "dataEncipherment",
	"keyAgreement", "keyCertSign", "cRLSign", "encipherOnly", "decipherOnly"}

func describeExtensions(extensions []pkix.Extension) (items []string) {
	for _, e := range extensions {
		described := describeExtension(e)
		if len(described) == 0 {
			described = []string{fmt.Sprintf("extension %s (%.32x)", nameOfOID(e.Id.String()), e.Value)}
		}
		items = append(items, described...)
	}
	return items
}

// describeExtension returns nothing for one that is unknown or malformed.
func describeExtension(e pkix.Extension) (items []string) {
	switch e.Id.String() {
	case "2.5.29.17":
		for _, name := range asn.Children(e.Value) {
			items = append(items, describeName(name))
		}
	case "2.5.29.15":
		var usage stdasn1.BitString
		asn.Unmarshal(e.Value, &usage)
		for bit, name := range keyUsageNames {
			if usage.At(bit) == 1 {
				items = append(items, "key usage "+name)
			}
		}
	case "2.5.29.37":
		for _, usage := range asn.Children(e.Value) {
			items = append(items, "extended key usage "+nameOfOID(asn.OIDString(usage)))
		}
	case "2.5.29.19":
		var constraints struct {
			IsCA       bool `asn1:"optional"`
			PathLength int  `asn1:"optional,default:-1"`
		}
		if asn.Unmarshal(e.Value, &constraints) {
			items = append(items, "basic constraint CA:"+strings.ToUpper(fmt.Sprint(constraints.IsCA)))
			if constraints.PathLength >= 0 {
				items = append(items, fmt.Sprint("path length ", constraints.PathLength))
			}
		}
	}
	return items
}

// describeName follows the choices of a GeneralName (RFC 5280, Section 4.2.1.6).
func describeName(name asn.Element) string {
	content := name.Content()
	switch choice := name.Tag() & 0x1f; choice {
	case 0:
		if f := asn.Children(name); len(f) == 2 {
			return fmt.Sprintf("other name %s %.200q", nameOfOID(asn.OIDString(f[0])), asn.Element(f[1].Content()).Content())
		}
	case 1:
		return "email address " + string(content)
	case 2:
		return "DNS name " + string(content)
	case 4:
		return "directory name " + format.Name(content)
	case 6:
		return "URI " + string(content)
	case 7:
		return "IP address " + net.IP(content).String()
	case 8:
		return "registered ID " + asn.OIDString(name)
	}
	return fmt.Sprintf("name %.32x", []byte(name))
}
