package x448sike_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/hybrid"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/sike"
	"github.com/hybridtls/hybridtls/kex/x25519kyber"
	"github.com/hybridtls/hybridtls/kex/x448sike"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/tlsext"
)

var certificates = Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: falcon.Falcon512()}))

// connect passes a message over loopback, and returns the reports of both ends.
func connect(client, server []tlsext.Option) (reports [2]tlsext.Report, err error) {
	listener := Must(tlsext.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{certificates.Server}}, server...))
	defer listener.Close()
	served := make(chan tlsext.Report, 2) // a client that is refused may dial again
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			io.WriteString(conn, "hello")
			conn.Close()
			served <- conn.(*tlsext.Conn).Report()
		}
	}()
	dialer := &net.Dialer{Timeout: time.Minute}
	conn, err := tlsext.DialWithDialer(dialer, "tcp", listener.Addr().String(), &tls.Config{RootCAs: certificates.Roots, ServerName: "localhost"}, client...)
	if err != nil {
		return reports, err
	}
	defer conn.Close()
	if text, err := io.ReadAll(conn); err != nil || string(text) != "hello" {
		return reports, fmt.Errorf("read %q: %v", text, err)
	}
	return [2]tlsext.Report{conn.Report(), <-served}, nil
}

func Example() {
	options := []tlsext.Option{tlsext.WithGroups(x448sike.X448SIKEp434Compressed())}
	reports, err := connect(options, options)
	fmt.Println(reports[0].Group, reports[0].PostQuantumKeyExchange, reports[0].WhyClassical, err)
	// Output: x448_sikep434_compressed false broken_group <nil>
}

func TestGroups(t *testing.T) {
	cases := []struct {
		group                  hybrid.Group
		name                   string
		id                     tls.CurveID
		client, server, secret int
	}{
		{x448sike.X448SIKEp434(), "x448_sikep434", 0xFEC0, 386, 402, 72},
		{x448sike.X448SIKEp503(), "x448_sikep503", 0xFEC1, 434, 458, 80},
		{x448sike.X448SIKEp610(), "x448_sikep610", 0x2FA1, 518, 542, 80},
		{x448sike.X448SIKEp751(), "x448_sikep751", 0xFEC3, 620, 652, 88},
		{x448sike.X448SIKEp434Compressed(), "x448_sikep434_compressed", 0xFEC4, 253, 292, 72},
		{x448sike.X448SIKEp503Compressed(), "x448_sikep503_compressed", 0xFEC5, 281, 336, 80},
		{x448sike.X448SIKEp610Compressed(), "x448_sikep610_compressed", 0xFEC6, 330, 392, 80},
		{x448sike.X448SIKEp751Compressed(), "x448_sikep751_compressed", 0xFEC7, 391, 466, 88},
		{x448sike.X25519SIKEp434(), "x25519_sikep434", 0x2F27, 362, 378, 48},
		{x448sike.X25519SIKEp503(), "x25519_sikep503", 0x2FA0, 410, 434, 56},
	}
	var all []hybrid.Group
	for _, c := range cases {
		all = append(all, c.group)
		t.Run(c.name, func(t *testing.T) {
			public := Must(c.group.KEM.GenerateKey()).PublicKey()
			secret, ciphertext, err := c.group.KEM.Encapsulate(public)
			if err != nil || c.group.ID != c.id || len(public) != c.client || len(ciphertext) != c.server || len(secret) != c.secret {
				t.Errorf("group %#x has the sizes %d, %d and %d: %v", uint16(c.group.ID), len(public), len(ciphertext), len(secret), err)
			}
			client, server := tlsext.WithGroups(c.group), tlsext.WithGroups(x448sike.All()...)
			for _, r := range Must(connect([]tlsext.Option{client}, []tlsext.Option{server})) {
				if r.Group != c.name || r.PostQuantumKeyExchange || r.WhyClassical != report.BrokenGroup {
					t.Errorf("%s: group %s, post-quantum %v, reason %q", r.Role, r.Group, r.PostQuantumKeyExchange, r.WhyClassical)
				}
			}
		})
	}
	if !slices.Equal(x448sike.All(), all) {
		t.Errorf("All() = %v, want %v", x448sike.All(), all)
	}
}

func TestCurveComesFirst(t *testing.T) {
	curve, kem := Must(classical.X448().KEM.GenerateKey()), Must(sike.P610().GenerateKey())
	secret, ciphertext, err := x448sike.X448SIKEp610().KEM.Encapsulate(slices.Concat(curve.PublicKey(), kem.PublicKey()))
	Succeed(err)
	if !slices.Equal(secret, slices.Concat(Must(curve.Decapsulate(ciphertext[:56])), Must(kem.Decapsulate(ciphertext[56:])))) {
		t.Error("the secret is not that of X448 followed by that of SIKE")
	}
}

func TestNeverByAccident(t *testing.T) {
	named := []tlsext.Option{tlsext.WithGroups(x448sike.X448SIKEp434())}
	strict := []tlsext.Option{
		tlsext.WithGroups(x448sike.X448SIKEp434(), x25519kyber.X25519MLKEM768()),
		tlsext.WithPolicy(tlsext.RequireKeyExchange),
	}
	for name, sides := range map[string][2][]tlsext.Option{
		"default client": {nil, named},
		"default server": {named, nil},
		"strict client":  {strict, named},
		"strict server":  {named, strict},
	} {
		if reports, err := connect(sides[0], sides[1]); err == nil {
			t.Errorf("%s: connected with %s", name, reports[0].Group)
		}
	}
}
