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
		if name := unpermitted(chain[:i], ca); name != "" {
			return x509.CertificateInvalidError{Cert: chain[0], Reason: x509.CANotAuthorizedForThisName,
				Detail: name + " is not permitted by any constraint"}
		}
	}
	return nil
}

// unpermitted describes an email address or URI in certs that ca's permitted subtrees lack, if there is one.
func unpermitted(certs []*x509.Certificate, ca *x509.Certificate) string {
	emails, uris := NewHosts(ca.PermittedEmailAddresses), NewHosts(ca.PermittedURIDomains)
	for _, cert := range certs {
		for _, address := range cert.EmailAddresses {
			if emails != nil && !emails.Has(address) {
				return fmt.Sprintf("email address %q", address)
			}
		}
		for _, uri := range cert.URIs {
			if uris != nil && !uris.Has(uri.Hostname()) {
				return fmt.Sprintf("URI %q", uri)
			}
		}
	}
	return ""
}

// Hosts are the subtrees of a constraint on email addresses or URIs. Each is a
// mailbox, one host, or a domain's subdomains if it begins with a period. They are
// held as a tree of labels, so that a look-up costs only the length of the name.
type Hosts struct {
	below             map[string]*Hosts // by label, or by a mailbox's local part with its "@"
	whole, subdomains bool
}

// NewHosts returns nil, which has no name, if there are no subtrees.
func NewHosts(subtrees []string) *Hosts {
	if len(subtrees) == 0 {
		return nil
	}
	root := new(Hosts)
	for _, subtree := range subtrees {
		node := root
		for label, rest := "", strings.ToLower(strings.TrimPrefix(subtree, ".")); rest != ""; node = node.below[label] {
			if rest, label = cutLabel(rest); node.below == nil {
				node.below = make(map[string]*Hosts)
			}
			if node.below[label] == nil {
				node.below[label] = new(Hosts)
			}
		}
		if subtree == "" || subtree[0] == '.' {
			node.subdomains = true
		} else {
			node.whole = true
		}
	}
	return root
}

// Has reports whether a host or an email address is in one of the subtrees.
func (h *Hosts) Has(name string) bool {
	for label, rest := "", strings.ToLower(name); h != nil; h = h.below[label] {
		if atHost := rest == "" || strings.HasSuffix(rest, "@"); atHost && h.whole || !atHost && h.subdomains {
			return true
		}
		if rest == "" {
			break
		}
		rest, label = cutLabel(rest)
	}
	return false
}

// cutLabel takes the last label off a name. A period at the start of the name stays as a label of its own.
func cutLabel(name string) (rest, label string) {
	switch i := strings.LastIndexAny(name, ".@"); {
	case i < 0 || name == "." || strings.HasSuffix(name, "@"):
		return "", name
	case name[i] == '@' || i == 0:
		return name[:i+1], name[i+1:]
	default:
		return name[:i], name[i+1:]
	}
}
