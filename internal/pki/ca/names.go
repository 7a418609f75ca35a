package ca

import (
	"crypto/x509"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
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
		} else if uri, err := url.Parse(name); err == nil && uri.Scheme != "" && uri.Host != "" {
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
