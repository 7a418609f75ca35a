package judge

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/pki/ca"
)

// Names are the peers that may come in. A nil list admits all.
type Names []Name

// A Name is a pattern for one kind of name in a certificate. Exactly one field is set.
type Name struct {
	CommonName, DNS, Email, URI string
	IP                          net.IP
}

// ErrNotAllowed is the verdict on a peer that has none of the [Names].
var ErrNotAllowed = errors.New("the client's certificate has none of the allowed names")

// ParseNames reads DNS names, "*." before a domain, IP addresses, e-mail
// addresses, URIs, and "cn:" before a common name.
func ParseNames(patterns []string) (names Names, err error) {
	for _, pattern := range patterns {
		name, err := parseName(pattern)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

func parseName(pattern string) (Name, error) {
	if name, ok := strings.CutPrefix(pattern, "cn:"); ok {
		if name == "" {
			return Name{}, fmt.Errorf("%q lacks a common name", pattern)
		}
		return Name{CommonName: name}, nil
	}
	if urn, _ := url.Parse(pattern); urn != nil && urn.Scheme == "urn" && strings.Contains(urn.Opaque, ":") {
		return Name{URI: urn.String()}, nil // the common kind of URI without a host
	}
	switch want, err := ca.ParseNames(pattern); {
	case err != nil:
		return Name{}, err
	case len(want.DNSNames) > 0:
		return Name{DNS: want.DNSNames[0]}, nil
	case len(want.EmailAddresses) > 0:
		return Name{Email: want.EmailAddresses[0]}, nil
	case len(want.IPAddresses) > 0:
		return Name{IP: want.IPAddresses[0]}, nil
	default:
		return Name{URI: want.URIs[0].String()}, nil
	}
}

// Match returns the name for which the list admits leaf, or "".
func (n Names) Match(leaf *x509.Certificate) string {
	for _, name := range n {
		if found := name.match(leaf); found != "" {
			return found
		}
	}
	return ""
}

func (n Name) match(c *x509.Certificate) string {
	switch {
	case n.DNS != "":
		return first(c.DNSNames, func(have string) bool { return matchesDNS(n.DNS, have) })
	case n.Email != "":
		return first(c.EmailAddresses, func(have string) bool { return sameMailbox(n.Email, have) })
	case n.IP != nil:
		return first(c.IPAddresses, n.IP.Equal)
	case n.URI != "":
		return first(c.URIs, func(have *url.URL) bool { return have.String() == n.URI })
	case n.CommonName == c.Subject.CommonName:
		return n.CommonName
	}
	return ""
}

// first returns the first of names that matches, as text, or "".
func first[T any](names []T, matches func(T) bool) string {
	if i := slices.IndexFunc(names, matches); i >= 0 {
		return fmt.Sprint(names[i])
	}
	return ""
}

// matchesDNS lets a star in the pattern stand for one label. A star in the
// certificate stands only for itself, or its holder could be any client of the domain.
func matchesDNS(pattern, name string) bool {
	if domain, ok := strings.CutPrefix(pattern, "*."); ok {
		_, parent, _ := strings.Cut(name, ".")
		return strings.EqualFold(parent, domain) && IsDNSName(name)
	}
	return strings.EqualFold(pattern, name)
}

// IsDNSName is needed because a certificate's DNS name can be any ASCII text.
func IsDNSName(name string) bool {
	parsed, err := ca.ParseNames(name)
	return err == nil && len(parsed.DNSNames) > 0
}

// sameMailbox ignores the case of the domain only (RFC 5280, Section 7.5).
func sameMailbox(a, b string) bool {
	at := strings.LastIndex(a, "@") + 1
	return strings.HasPrefix(b, a[:at]) && strings.EqualFold(a[at:], b[at:])
}
