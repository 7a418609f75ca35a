package identity

import (
	"crypto"
	"crypto/elliptic"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"go/version"
	"math/big"
	"net"
	"net/url"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/composite"
	"github.com/hybridtls/hybridtls/sig/ed448"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// scribble changes all that a program could reach from v.
func scribble(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if n, ok := v.Interface().(*big.Int); ok {
			n.SetInt64(1)
		} else if _, isCurve := v.Interface().(elliptic.Curve); !v.IsNil() && !isCurve {
			scribble(v.Elem())
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				scribble(value)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			scribble(v.Index(i))
		}
	}
	if v.CanSet() {
		v.SetZero()
	}
}

func TestNoChangeReachesTheCache(t *testing.T) {
	one, oid := []string{"a.test"}, asn1.ObjectIdentifier{2, 999, 1}
	ranges := []*net.IPNet{{IP: net.IP{10, 0, 0, 0}, Mask: net.CIDRMask(8, 32)}}
	for _, scheme := range []sig.Scheme{sig.ECDSAP256(), sig.Ed25519(), sig.RSAPSS256(), ed448.Ed448()} {
		key := Must(scheme.GenerateKey())
		template := &x509.Certificate{
			Subject: pkix.Name{
				CommonName: "a", Country: one, Organization: one, OrganizationalUnit: one, Locality: one, Province: one, StreetAddress: one, PostalCode: one,
			},
			NotBefore: time.Now(), NotAfter: time.Now().Add(time.Hour),
			IsCA: true, BasicConstraintsValid: true, AuthorityKeyId: []byte{1}, OCSPServer: one, IssuingCertificateURL: one, CRLDistributionPoints: one,
			DNSNames: one, EmailAddresses: []string{"a@a.test"}, IPAddresses: []net.IP{{10, 0, 0, 1}}, URIs: []*url.URL{{Scheme: "spiffe", User: url.User("a"), Host: "a.test"}},
			PermittedDNSDomains: one, ExcludedDNSDomains: one, PermittedEmailAddresses: one, ExcludedEmailAddresses: one,
			PermittedURIDomains: one, ExcludedURIDomains: one, PermittedIPRanges: ranges, ExcludedIPRanges: ranges,
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, UnknownExtKeyUsage: []asn1.ObjectIdentifier{oid},
			Policies: []x509.OID{Must(x509.ParseOID("2.999.2"))}, ExtraExtensions: []pkix.Extension{{Id: oid, Critical: true, Value: asn1.NullBytes}},
		}
		if version.Compare(runtime.Version(), "go1.27") >= 0 {
			for _, value := range []any{[]byte{1}, oid, asn1.BitString{Bytes: []byte{1}, BitLength: 8}, []int{1}} {
				template.Subject.ExtraNames = append(template.Subject.ExtraNames, pkix.AttributeTypeAndValue{Type: oid, Value: value})
			}
		}
		set := certpath.Builtin()
		der := Must(set.CreateCertificate(template, template, key.Public(), key)).Raw
		want := Must(Parse(set, der))
		if !reflect.DeepEqual(want, Must(Peek(set, der))) {
			t.Errorf("%s: the copy differs", scheme.Name())
		}
		scribble(reflect.ValueOf(Must(Parse(set, der))))
		want = Must(set.ParseCertificate(der))
		for field, got := range reflect.ValueOf(*Must(Parse(set, der))).Fields() {
			if !reflect.DeepEqual(got.Interface(), reflect.ValueOf(*want).FieldByIndex(field.Index).Interface()) {
				t.Errorf("%s: a change to %s has reached the cache", scheme.Name(), field.Name)
			}
		}
	}
}

func TestOverwrittenKeyLeavesTheCache(t *testing.T) {
	set := certpath.Builtin()
	for _, scheme := range []sig.Scheme{falcon.Falcon512(), mldsa.MLDSA44(), composite.MLDSA44P256()} {
		parse := func(key crypto.Signer) *x509.Certificate {
			return Must(Parse(set, Must(set.CreateCertificate(new(x509.Certificate), new(x509.Certificate), key.Public(), key)).Raw))
		}
		key, other := Must(scheme.GenerateKey()), Must(scheme.GenerateKey())
		cert := parse(key)
		WantEqual(t, "an untouched key stays cached", Must(Peek(set, cert.Raw)).PublicKey, cert.PublicKey)
		reflect.ValueOf(cert.PublicKey).Elem().Set(reflect.ValueOf(parse(other).PublicKey).Elem())
		later := Must(Parse(set, cert.Raw)).PublicKey
		WantError(t, scheme.Verify(later, nil, Must(scheme.Sign(other, nil))))
		WantVerdict(t, scheme.Verify(later, nil, Must(scheme.Sign(key, nil))), "")
	}
}
