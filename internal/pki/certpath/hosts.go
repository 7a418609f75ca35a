package certpath

import (
	"crypto/x509"
	"fmt"
	"strings"
)

// checkPermittedHosts narrows what crypto/x509 has permitted. In a constraint on
// email addresses or URIs, it lets a host stand for its subdomains too, but by
// RFC 5280, Section 4.2.1.10, only a constraint that begins with a period does.
func checkPermittedHosts(chain []*x509.Certificate) error {
	for i, ca := range chain {
		if len(ca.PermittedEmailAddresses)+len(ca.PermittedURIDomains) == 0 {
			continue
		}
		for _, cert := range chain[:i] {
			if name := unpermitted(cert, ca); name != "" {
				return x509.CertificateInvalidError{Cert: chain[0], Reason: x509.CANotAuthorizedForThisName,
					Detail: name + " is not permitted by any constraint"}
			}
		}
	}
	return nil
}

// unpermitted describes an email address or URI of cert's that ca's permitted subtrees lack, if there is one.
func unpermitted(cert, ca *x509.Certificate) string {
	for _, address := range cert.EmailAddresses {
		if !permits(ca.PermittedEmailAddresses, nil, func(c string) bool { return permitsEmail(c, address) }) {
			return fmt.Sprintf("email address %q", address)
		}
	}
	for _, uri := range cert.URIs {
		if !permits(ca.PermittedURIDomains, nil, func(c string) bool { return isHost(c, uri.Hostname()) }) {
			return fmt.Sprintf("URI %q", uri)
		}
	}
	return ""
}

func permitsEmail(constraint, address string) bool {
	constraint, address = strings.ToLower(constraint), strings.ToLower(address)
	if constraint == "" || constraint[0] == '.' {
		return strings.HasSuffix(address, constraint)
	}
	return address == constraint || strings.HasSuffix(address, "@"+constraint)
}
