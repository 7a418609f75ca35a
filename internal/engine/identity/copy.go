package identity

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
	"net"
	"net/url"
	"reflect"
	"slices"
)

// A block has room for all the parts of a usual certificate, so that a copy takes two allocations and not twenty.
type block struct {
	cert         x509.Certificate
	key          ecdsa.PublicKey
	serial, x, y big.Int
	extensions   [6]pkix.Extension
	attributes   [2]pkix.AttributeTypeAndValue
	texts        [2]string
	arcs         [32]int
	words        [11]big.Word
}

// cloneIn is slices.Clone that takes its memory from the start of room, as long as that lasts.
func cloneIn[S ~[]T, T any](room *[]T, list S) S {
	if len(list) == 0 || len(list) > len(*room) {
		return slices.Clone(list)
	}
	n := copy(*room, list)
	list, *room = (*room)[:n:n], (*room)[n:]
	return list
}

// copyOf returns a certificate through which no field of cert can be changed. That
// takes a tenth of the time of parsing it again. A key that has no exported field
// is shared, since what has been computed from it hangs on its address.
func copyOf(cert *x509.Certificate) *x509.Certificate {
	b := new(block)
	c, extensions, attributes, texts, arcs, words := &b.cert, b.extensions[:], b.attributes[:], b.texts[:], b.arcs[:], b.words[:]
	*c = *cert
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
	copyNewerFields(c, inRaw)
	for _, list := range []*[]string{
		&c.OCSPServer, &c.IssuingCertificateURL, &c.DNSNames, &c.EmailAddresses, &c.CRLDistributionPoints,
		&c.PermittedDNSDomains, &c.ExcludedDNSDomains, &c.PermittedEmailAddresses, &c.ExcludedEmailAddresses,
		&c.PermittedURIDomains, &c.ExcludedURIDomains,
	} {
		*list = cloneIn(&texts, *list)
	}
	for _, name := range []*pkix.Name{&c.Issuer, &c.Subject} {
		for _, list := range []*[]string{
			&name.Country, &name.Organization, &name.OrganizationalUnit, &name.Locality, &name.Province, &name.StreetAddress, &name.PostalCode,
		} {
			*list = cloneIn(&texts, *list)
		}
		name.Names = cloneIn(&attributes, name.Names)
		for i, a := range name.Names {
			name.Names[i] = pkix.AttributeTypeAndValue{Type: cloneIn(&arcs, a.Type), Value: copyValue(a.Value)}
		}
	}
	c.Extensions = cloneIn(&extensions, c.Extensions)
	for i, e := range c.Extensions {
		c.Extensions[i].Id, c.Extensions[i].Value = cloneIn(&arcs, e.Id), inRaw(e.Value)
	}
	number := func(to, from *big.Int) *big.Int { return to.SetBits(cloneIn(&words, from.Bits())).Set(from) }
	c.SerialNumber = number(&b.serial, c.SerialNumber)
	switch key := c.PublicKey.(type) {
	case *ecdsa.PublicKey:
		//lint:ignore SA1019 A program can still change these fields.
		b.key, c.PublicKey = ecdsa.PublicKey{Curve: key.Curve, X: number(&b.x, key.X), Y: number(&b.y, key.Y)}, &b.key
	case *rsa.PublicKey:
		c.PublicKey = &rsa.PublicKey{N: number(&b.x, key.N), E: key.E}
	default:
		c.PublicKey = copyValue(key)
	}
	c.UnhandledCriticalExtensions = each(c.UnhandledCriticalExtensions, slices.Clone)
	c.ExtKeyUsage, c.UnknownExtKeyUsage = slices.Clone(c.ExtKeyUsage), each(c.UnknownExtKeyUsage, slices.Clone)
	c.PolicyIdentifiers = each(c.PolicyIdentifiers, slices.Clone)
	c.Policies, c.PolicyMappings = slices.Clone(c.Policies), slices.Clone(c.PolicyMappings)
	c.IPAddresses = each(c.IPAddresses, func(ip net.IP) net.IP { return inRaw(ip) })
	c.URIs = each(c.URIs, func(uri *url.URL) *url.URL {
		if uri = new(*uri); uri.User != nil {
			uri.User = new(*uri.User)
		}
		return uri
	})
	copyRange := func(r *net.IPNet) *net.IPNet { return &net.IPNet{IP: inRaw(r.IP), Mask: inRaw(r.Mask)} }
	c.PermittedIPRanges, c.ExcludedIPRanges = each(c.PermittedIPRanges, copyRange), each(c.ExcludedIPRanges, copyRange)
	return c
}

// copyValue takes a key, which for EdDSA is a slice, or an attribute, which from Go 1.27 need not be text.
func copyValue(value any) any {
	switch v := value.(type) {
	case asn1.BitString:
		v.Bytes = bytes.Clone(v.Bytes)
		return v
	case asn1.RawValue:
		v.Bytes, v.FullBytes = bytes.Clone(v.Bytes), bytes.Clone(v.FullBytes)
		return v
	}
	if v := reflect.ValueOf(value); v.Kind() == reflect.Slice && !v.IsNil() {
		return reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v).Interface()
	}
	return value
}

func each[T any](list []T, copyOne func(T) T) []T {
	list = slices.Clone(list)
	for i := range list {
		list[i] = copyOne(list[i])
	}
	return list
}
