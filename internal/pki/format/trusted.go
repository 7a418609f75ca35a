package format

import (
	"crypto/x509"

	"golang.org/x/crypto/cryptobyte/asn1"

	"github.com/hybridtls/hybridtls/internal/pki/asn"
)

const (
	OIDAnyUsage   = "2.5.29.37.0"
	OIDServerAuth = "1.3.6.1.5.5.7.3.1"
	OIDClientAuth = "1.3.6.1.5.5.7.3.2"
)

// TLSUsages are the two purposes that trust settings can withhold.
var TLSUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}

// parseTrustSettings reads what OpenSSL puts after a TRUSTED CERTIFICATE: the
// purposes that are trusted, those that are rejected, an alias, a key's ID and
// other data, all optional. A purpose is withheld if it is rejected, or if there
// is a list of trusted ones that lacks it.
func parseTrustSettings(der []byte) (withheld []x509.ExtKeyUsage, ok bool) {
	f := asn.Fields(der)
	if f == nil {
		return nil, false
	}
	next := func(tag asn1.Tag) (e asn.Element) {
		if asn.Begins(f, tag) {
			e, f = f[0], f[1:]
		}
		return e
	}
	trusted, rejected := next(asn1.SEQUENCE), next(asn.Field0)
	next(asn1.UTF8String)
	next(asn1.OCTET_STRING)
	next(asn.Field1)
	ok = len(f) == 0
	has := func(list asn.Element, oid string) (found bool) {
		entries := asn.Children(list)
		ok = ok && (entries != nil || len(list.Content()) == 0)
		for _, e := range entries {
			ok = ok && e.Tag() == asn1.OBJECT_IDENTIFIER
			found = found || asn.OIDString(e) == oid || asn.OIDString(e) == OIDAnyUsage
		}
		return found
	}
	for i, oid := range []string{OIDServerAuth, OIDClientAuth} {
		if isTrusted := has(trusted, oid); has(rejected, oid) || trusted != nil && !isTrusted {
			withheld = append(withheld, TLSUsages[i])
		}
	}
	return withheld, ok
}
