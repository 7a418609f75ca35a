package judge

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/url"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func TestNames(t *testing.T) {
	const workload = "spiffe://example.org/web"
	cert := &x509.Certificate{
		Subject: pkix.Name{CommonName: "common.example"}, DNSNames: []string{"Web.Prod.example", "*.any.example"},
		EmailAddresses: []string{"ann@Example.org"}, IPAddresses: []net.IP{net.ParseIP("192.0.2.1")}, URIs: []*url.URL{Must(url.Parse(workload))},
	}
	for pattern, want := range map[string]bool{
		"web.prod.example": true, "*.prod.example": true, "prod.example": false, "*.example": false, "eb.prod.example": false,
		"db.any.example": false, "common.example": false, "cn:common.example": true, "cn:Web.Prod.example": false,
		"ann@example.org": true, "Ann@example.org": false, "192.0.2.1": true, "192.0.2.10": false,
		workload: true, workload + "/more": false, "spiffe://example.org": false,
	} {
		if name := Must(ParseNames([]string{pattern})).Match(cert); (name != "") != want {
			t.Errorf("%s matches %q", pattern, name)
		}
	}
	for _, pattern := range []string{"", "*", "cn:", "a.*.example", "host:443"} {
		if _, err := ParseNames([]string{pattern}); err == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}

func TestNamesTakeAURN(t *testing.T) {
	const urn = "urn:uuid:f81d4fae-7dec-11d0-a765-00a0c91e6bf6"
	leaf := &x509.Certificate{URIs: []*url.URL{Must(url.Parse(urn))}}
	if list, err := ParseNames([]string{urn + "0", urn}); err != nil || list[:1].Match(leaf) != "" || list.Match(leaf) != urn {
		t.Errorf("the URN is not matched exactly: %v", err)
	}
}
