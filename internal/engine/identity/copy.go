package identity

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"net"
	"net/url"
	"reflect"
	"slices"
)

// copyOf returns a certificate through which no field of cert can be changed. That
// takes a tenth of the time of parsing it again. A key that has no exported field is shared.
func copyOf(cert *x509.Certificate) *x509.Certificate {
	c := *cert
	c.Raw = bytes.Clone(cert.Raw)
	inRaw := func(part []byte) []byte {
		if at := cap(cert.Raw) - cap(part); len(part) > 0 && at >= 0 && at+len(part) <= len(c.Raw) && &cert.Raw[at] == &part[0] {
			return c.Raw[at : at+len(part) : at+len(part)]
		}
		return bytes.Clone(part)
	}
	for _, part := range []*[]byte{
		&c.RawTBSCertificate, &c.RawSubjectPublicKeyInfo, &c.RawSubject, &c.RawIssuer, &c.Signature, &c.SubjectKeyId, &c.AuthorityKeyId,
	} {
		*part = inRaw(*part)
	}
	copyNewerFields(&c, inRaw)
	for _, list := range []*[]string{
		&c.OCSPServer, &c.IssuingCertificateURL, &c.DNSNames, &c.EmailAddresses, &c.CRLDistributionPoints,
		&c.PermittedDNSDomains, &c.ExcludedDNSDomains, &c.PermittedEmailAddresses, &c.ExcludedEmailAddresses,
		&c.PermittedURIDomains, &c.ExcludedURIDomains,
	} {
		*list = slices.Clone(*list)
	}
	c.PublicKey, c.SerialNumber = copyKey(c.PublicKey), new(big.Int).Set(c.SerialNumber)
	copyName(&c.Issuer)
	copyName(&c.Subject)
	c.Extensions = each(c.Extensions, func(e pkix.Extension) pkix.Extension {
		return pkix.Extension{Id: slices.Clone(e.Id), Critical: e.Critical, Value: inRaw(e.Value)}
	})
	c.UnhandledCriticalExtensions = each(c.UnhandledCriticalExtensions, slices.Clone)
	c.ExtKeyUsage, c.UnknownExtKeyUsage = slices.Clone(c.ExtKeyUsage), each(c.UnknownExtKeyUsage, slices.Clone)
	c.PolicyIdentifiers = each(c.PolicyIdentifiers, slices.Clone)
	c.Policies, c.PolicyMappings = slices.Clone(c.Policies), slices.Clone(c.PolicyMappings)
	c.IPAddresses = each(c.IPAddresses, func(ip net.IP) net.IP { return inRaw(ip) })
	c.URIs = each(c.URIs, func(uri *url.URL) *url.URL { return new(*uri) })
	copyRange := func(r *net.IPNet) *net.IPNet { return &net.IPNet{IP: inRaw(r.IP), Mask: inRaw(r.Mask)} }
	c.PermittedIPRanges, c.ExcludedIPRanges = each(c.PermittedIPRanges, copyRange), each(c.ExcludedIPRanges, copyRange)
	return &c
}

func each[T any](list []T, copyOne func(T) T) []T {
	list = slices.Clone(list)
	for i := range list {
		list[i] = copyOne(list[i])
	}
	return list
}

func copyName(name *pkix.Name) {
	for _, list := range []*[]string{
		&name.Country, &name.Organization, &name.OrganizationalUnit, &name.Locality, &name.Province, &name.StreetAddress, &name.PostalCode,
	} {
		*list = slices.Clone(*list)
	}
	name.Names = each(name.Names, func(a pkix.AttributeTypeAndValue) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: slices.Clone(a.Type), Value: a.Value}
	})
}

func copyKey(key any) any {
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		//lint:ignore SA1019 A program can still change these fields.
		return &ecdsa.PublicKey{Curve: key.Curve, X: new(big.Int).Set(key.X), Y: new(big.Int).Set(key.Y)}
	case *rsa.PublicKey:
		return &rsa.PublicKey{N: new(big.Int).Set(key.N), E: key.E}
	}
	if v := reflect.ValueOf(key); v.Kind() == reflect.Slice { // as EdDSA's keys are
		return reflect.AppendSlice(reflect.Zero(v.Type()), v).Interface()
	}
	return key
}
