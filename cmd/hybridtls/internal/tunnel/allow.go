package tunnel

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/pki"
)

// An AllowList names the clients that may connect. A nil one admits all.
type AllowList []rule

// A rule returns the name of a certificate that it matches, or "".
type rule func(*x509.Certificate) string

var errNotAllowed = errors.New("the client's certificate has none of the allowed names")

// ParseAllowList reads DNS names, "*." before a domain, IP addresses, e-mail
// addresses, URIs, and "cn:" before a common name.
func ParseAllowList(patterns []string) (list AllowList, err error) {
	for _, pattern := range patterns {
		r, err := parseRule(pattern)
		if err != nil {
			return nil, err
		}
		list = append(list, r)
	}
	return list, nil
}

func parseRule(pattern string) (rule, error) {
	if name, ok := strings.CutPrefix(pattern, "cn:"); ok {
		if name == "" {
			return nil, fmt.Errorf("%q lacks a common name", pattern)
		}
		return func(c *x509.Certificate) string {
			return first([]string{c.Subject.CommonName}, func(have string) bool { return have == name })
		}, nil
	}
	want, err := pki.ParseNames(pattern)
	if urn, _ := url.Parse(pattern); urn != nil && urn.Scheme == "urn" && strings.Contains(urn.Opaque, ":") {
		want, err = &x509.CertificateRequest{URIs: []*url.URL{urn}}, nil // the common kind of URI without a host
	}
	if err != nil {
		return nil, err
	}
	return func(c *x509.Certificate) string {
		switch {
		case len(want.DNSNames) > 0:
			return first(c.DNSNames, func(have string) bool { return matchesDNS(want.DNSNames[0], have) })
		case len(want.EmailAddresses) > 0:
			return first(c.EmailAddresses, func(have string) bool { return sameMailbox(want.EmailAddresses[0], have) })
		case len(want.IPAddresses) > 0:
			return first(c.IPAddresses, want.IPAddresses[0].Equal)
		default:
			return first(c.URIs, func(have *url.URL) bool { return have.String() == want.URIs[0].String() })
		}
	}, nil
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
		return strings.EqualFold(parent, domain) && isDNSName(name)
	}
	return strings.EqualFold(pattern, name)
}

// isDNSName is needed because a certificate's DNS name can be any ASCII text.
func isDNSName(name string) bool {
	parsed, err := pki.ParseNames(name)
	return err == nil && len(parsed.DNSNames) > 0
}

// sameMailbox ignores the case of the domain only (RFC 5280, Section 7.5).
func sameMailbox(a, b string) bool {
	at := strings.LastIndex(a, "@") + 1
	return strings.HasPrefix(b, a[:at]) && strings.EqualFold(a[at:], b[at:])
}

// match returns the name for which the list admits leaf, or "".
func (l AllowList) match(leaf *x509.Certificate) string {
	for _, r := range l {
		if name := r(leaf); name != "" {
			return name
		}
	}
	return ""
}

// check judges a chain that has been verified.
func (l AllowList) check(chain []*x509.Certificate) error {
	if l != nil && (len(chain) == 0 || l.match(chain[0]) == "") {
		return errNotAllowed
	}
	return nil
}
