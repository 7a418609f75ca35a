package pki

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
)

// checkEmailHosts narrows what crypto/x509 has permitted. It lets a constraint
// that is a host stand for the host's subdomains too, but by RFC 5280, Section
// 4.2.1.10, only one that begins with a period does.
func checkEmailHosts(chain []*x509.Certificate) error {
	for i, ca := range chain {
		if len(ca.PermittedEmailAddresses) == 0 {
			continue
		}
		for _, cert := range chain[:i] {
			for _, address := range cert.EmailAddresses {
				if !slices.ContainsFunc(ca.PermittedEmailAddresses, func(c string) bool { return permitsEmail(c, address) }) {
					return x509.CertificateInvalidError{Cert: chain[0], Reason: x509.CANotAuthorizedForThisName,
						Detail: fmt.Sprintf("email address %q is not permitted by any constraint", address)}
				}
			}
		}
	}
	return nil
}

func permitsEmail(constraint, address string) bool {
	constraint, address = strings.ToLower(constraint), strings.ToLower(address)
	if constraint == "" || constraint[0] == '.' {
		return strings.HasSuffix(address, constraint)
	}
	return address == constraint || strings.HasSuffix(address, "@"+constraint)
}
