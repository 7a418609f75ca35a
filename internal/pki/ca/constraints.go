package ca

import (
	"crypto/x509"
	stdasn1 "encoding/asn1"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
)

var oidNameConstraints = stdasn1.ObjectIdentifier{2, 5, 29, 30}

// noDomain is what a CA is permitted if it should certify no domain at all (RFC 2606).
const noDomain = "invalid"

// Permit limits the CA in template to some domains, with their subdomains, and to
// some IP addresses or ranges such as "10.0.0.0/8". A domain covers the email
// addresses and URIs in it too. X.509 leaves a kind of name free unless it is
// mentioned, so a kind that the list lacks is ruled out explicitly.
func Permit(template *x509.Certificate, subtrees ...string) error {
	var domains, hosts []string
	var ranges []*net.IPNet
	for _, subtree := range subtrees {
		prefix, err := netip.ParsePrefix(subtree)
		if ip, ipErr := netip.ParseAddr(subtree); ipErr == nil && ip.Zone() == "" {
			prefix, err = ip.Prefix(ip.BitLen())
		}
		switch domain := strings.ToLower(strings.TrimSuffix(subtree, ".")); {
		case err == nil && prefix == prefix.Masked() && !prefix.Addr().Is4In6():
			ranges = append(ranges, ipNet(prefix))
		case validDomain(domain):
			domains = append(domains, domain)
		default:
			return fmt.Errorf("pki: cannot permit %q: want a domain such as example.com, which covers its subdomains, "+
				"or a range such as 10.0.0.0/8", subtree)
		}
	}
	if len(subtrees) == 0 {
		return nil
	}
	if len(domains) == 0 {
		domains = []string{noDomain}
	}
	for _, domain := range domains {
		hosts = append(hosts, domain, "."+domain) // for these kinds, the first means that host alone
	}
	template.PermittedDNSDomainsCritical = true
	template.PermittedDNSDomains, template.PermittedEmailAddresses, template.PermittedURIDomains = domains, hosts, hosts
	if template.PermittedIPRanges = ranges; len(ranges) == 0 {
		template.ExcludedIPRanges = []*net.IPNet{ipNet(netip.MustParsePrefix("0.0.0.0/0")), ipNet(netip.MustParsePrefix("::/0"))}
	}
	return nil
}

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
}

// inherit holds a new CA to its issuer's constraints. Verifiers do so anyway, but
// whoever signs with the new CA may not have the root at hand, and would not know.
func inherit(template, issuer *x509.Certificate) error {
	for _, domain := range template.PermittedDNSDomains {
		if domain != noDomain && !permitsDomain(issuer, domain) {
			return fmt.Errorf("pki: %q may not certify %s, and so cannot permit it", format.SubjectOf(issuer), domain)
		}
	}
	for _, r := range template.PermittedIPRanges {
		if !permitsRange(issuer, r) {
			return fmt.Errorf("pki: %q may not certify %s, and so cannot permit it", format.SubjectOf(issuer), r)
		}
	}
	if len(template.PermittedDNSDomains) == 0 {
		template.PermittedDNSDomainsCritical = issuer.PermittedDNSDomainsCritical
		template.PermittedDNSDomains, template.PermittedIPRanges = issuer.PermittedDNSDomains, issuer.PermittedIPRanges
	}
	template.PermittedEmailAddresses = commonHosts(template.PermittedEmailAddresses, issuer.PermittedEmailAddresses)
	template.PermittedURIDomains = commonHosts(template.PermittedURIDomains, issuer.PermittedURIDomains)
	if len(template.ExcludedIPRanges) == 0 { // or else it is all of them
		template.ExcludedIPRanges = issuer.ExcludedIPRanges
	}
	template.ExcludedDNSDomains = issuer.ExcludedDNSDomains
	template.ExcludedEmailAddresses, template.ExcludedURIDomains = issuer.ExcludedEmailAddresses, issuer.ExcludedURIDomains
	return nil
}

// commonHosts returns the constraints on email addresses or URIs that permit
// just what both a and b do. An empty list permits everything.
func commonHosts(a, b []string) (common []string) {
	if len(a) == 0 || len(b) == 0 {
		return slices.Concat(a, b)
	}
	inA, inB, seen := certpath.NewHosts(a), certpath.NewHosts(b), make(map[string]bool)
	for _, inner := range slices.Concat(a, b) {
		if inA.Has(inner) && inB.Has(inner) && !seen[inner] {
			common, seen[inner] = append(common, inner), true
		}
	}
	if len(common) == 0 {
		return []string{noDomain}
	}
	return common
}

// permits applies one kind of constraint, given a test of whether a subtree has the name.
func permits[T any](permitted, excluded []T, has func(T) bool) bool {
	return (len(permitted) == 0 || slices.ContainsFunc(permitted, has)) && !slices.ContainsFunc(excluded, has)
}

func permitsDomain(ca *x509.Certificate, name string) bool {
	return permits(ca.PermittedDNSDomains, ca.ExcludedDNSDomains, func(subtree string) bool {
		return isHost(subtree, name) || isHost("."+subtree, name)
	})
}

func permitsRange(ca *x509.Certificate, r *net.IPNet) bool {
	return permits(ca.PermittedIPRanges, ca.ExcludedIPRanges, func(subtree *net.IPNet) bool {
		outer, _ := subtree.Mask.Size()
		inner, _ := r.Mask.Size()
		return len(subtree.Mask) == len(r.Mask) && outer <= inner && subtree.Contains(r.IP)
	})
}

// isHost reads a constraint as one host, or as any subdomain if it begins with a period.
func isHost(constraint, host string) bool {
	constraint, host = strings.ToLower(constraint), strings.ToLower(host)
	return host == constraint || (constraint == "" || constraint[0] == '.') && strings.HasSuffix(host, constraint)
}

// checkAsOpenSSL applies the constraints that OpenSSL enforces and crypto/x509 does not.
func checkAsOpenSSL(cert, ca *x509.Certificate) error {
	for _, subtrees := range asn.Fields(asn.FindExtension(ca.Extensions, oidNameConstraints)) {
		for _, subtree := range asn.Children(subtrees) {
			if asn.Begins(asn.Fields(subtree), asn1.Tag(4).Constructed().ContextSpecific()) { // a directoryName
				return errors.New("the CA has a constraint on subjects, which cannot be checked")
			}
		}
	}
	permitted, excluded := certpath.NewHosts(ca.PermittedEmailAddresses), certpath.NewHosts(ca.ExcludedEmailAddresses)
	for _, attribute := range cert.Subject.Names {
		switch value := fmt.Sprint(attribute.Value); attribute.Type.String() {
		case format.OIDCommonName:
			if !cert.IsCA && len(cert.DNSNames) == 0 && looksLikeHost(value) && !permitsDomain(ca, value) {
				return fmt.Errorf("the common name %q counts as a DNS name, and is not permitted", value)
			}
		case format.OIDEmailAddress:
			if permitted != nil && !permitted.Has(value) || excluded.Has(value) {
				return fmt.Errorf("the subject's email address %q is not permitted", value)
			}
		}
	}
	return nil
}

// looksLikeHost is true of an IPv4 address too, as it is for OpenSSL.
func looksLikeHost(name string) bool { return strings.Contains(name, ".") && validDomain(name+".x") }
