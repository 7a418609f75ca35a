package ca

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// maxCommonName is ub-common-name of RFC 5280, Appendix A.1.
const maxCommonName = 64

// ParseNames returns the template of a request for these alternative names.
// Each is an IP address, a URI, an email address, or a DNS name that may begin
// with "*.". The first is also the common name, if it fits.
func ParseNames(names ...string) (*x509.CertificateRequest, error) {
	r := new(x509.CertificateRequest)
	for _, name := range names {
		host := strings.TrimSuffix(name, ".")
		if ip, err := netip.ParseAddr(strings.Trim(name, "[]")); err == nil && ip.Zone() == "" {
			r.IPAddresses = append(r.IPAddresses, ip.AsSlice())
		} else if uri, err := url.Parse(name); err == nil && uri.Host != "" && validURI(uri) {
			r.URIs = append(r.URIs, uri)
		} else if user, domain, ok := strings.Cut(name, "@"); ok && madeOf(user, "._-+") && validDomain(domain) {
			r.EmailAddresses = append(r.EmailAddresses, name)
		} else if validDomain(strings.TrimPrefix(host, "*.")) {
			r.DNSNames = append(r.DNSNames, strings.ToLower(host))
		} else {
			return nil, fmt.Errorf("pki: %q is not a DNS name, IP address, email address or URI; "+
				"leave out any port, and write an international name in its xn-- form", name)
		}
	}
	if len(names) > 0 && len(names[0]) <= maxCommonName {
		r.Subject.CommonName = names[0]
	}
	return r, nil
}

// dropFalseHost is for a CA with name constraints. OpenSSL holds a common name
// with periods in it to those on DNS names, if the certificate has no other.
func dropFalseHost(names *x509.CertificateRequest) {
	if len(names.DNSNames) == 0 && looksLikeHost(names.Subject.CommonName) {
		names.Subject = pkix.Name{}
	}
}

// AltNames returns the alternative names of a certificate as text.
func AltNames(cert *x509.Certificate) []string {
	names := slices.Clone(cert.DNSNames)
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	names = append(names, cert.EmailAddresses...)
	for _, uri := range cert.URIs {
		names = append(names, uri.String())
	}
	return names
}

// attributeLimits are the most characters that parts of a subject may have (RFC 5280, Appendix A.1).
var attributeLimits = map[string]int{
	format.OIDCommonName: maxCommonName, "2.5.4.5": 64, "2.5.4.6": 2, "2.5.4.7": 128, "2.5.4.8": 128,
	"2.5.4.10": 64, "2.5.4.11": 64, "2.5.4.12": 64, "2.5.4.65": 128, format.OIDEmailAddress: 255,
}

// checkNames refuses the names that RFC 5280, Sections 4.1.2.6 and 4.2.1.6, forbids.
// It lets a host have an underscore, as those of many private networks do.
func checkNames(cert *x509.Certificate) error {
	refuse := func(name, kind string) error {
		return fmt.Errorf("pki: %.300q is not a valid %s; correct the request, or give the names to certify in its place", name, kind)
	}
	for _, name := range cert.DNSNames {
		if !validDomain(strings.TrimPrefix(name, "*.")) {
			return refuse(name, "DNS name")
		}
	}
	for _, name := range cert.EmailAddresses {
		user, domain, _ := strings.Cut(name, "@")
		if !madeOf(user, ".!#$%&'*+-/=?^_`{|}~") || slices.Contains(strings.Split(user, "."), "") || !validDomain(domain) {
			return refuse(name, "email address")
		}
	}
	for _, uri := range cert.URIs {
		if !validURI(uri) {
			return refuse(uri.String(), "URI")
		}
	}
	for _, attribute := range cert.Subject.Names {
		text, _ := attribute.Value.(string)
		limit, limited := attributeLimits[attribute.Type.String()]
		if n := utf8.RuneCountInString(text); limited && (n == 0 || n > limit || limit == 2 && n != 2) || strings.ContainsRune(text, 0) {
			return refuse(text, "part of a subject")
		}
	}
	return nil
}

const uriCharacters = "-._~:/?#[]@!$&'()*+,;=%"

func validURI(uri *url.URL) bool {
	_, err := netip.ParseAddr(uri.Hostname())
	return uri.Scheme != "" && madeOf(uri.String(), uriCharacters) && (uri.Opaque != "" || err == nil || validDomain(uri.Hostname()))
}

func validDomain(name string) bool {
	for label := range strings.SplitSeq(name, ".") {
		if len(label) > 63 || !madeOf(label, "-_") || strings.Trim(label, "-") != label {
			return false
		}
	}
	// No top-level domain is a number: that is a mistyped IP address.
	top := name[strings.LastIndexByte(name, '.')+1:]
	return len(name) <= 253 && strings.Trim(top, "0123456789") != ""
}

// madeOf reports whether s is one or more ASCII letters, digits and characters of extra.
func madeOf(s, extra string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return s != "" && strings.Trim(s, alphanumeric+extra) == ""
}
