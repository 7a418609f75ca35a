package tunnel

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/hybridtls/hybridtls/internal/judge"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/sig"
)

// A visitor is a client of crypto/tls's that keeps its sessions.
type visitor struct {
	*rig
	config *tls.Config
}

// eachHandshake runs test for the engine on TCP, and for crypto/tls on TLS 1.2 and QUIC.
func eachHandshake(t *testing.T, test func(r *rig, as func(tls.Certificate) visitor)) {
	together(t, map[string]uint16{"TLS 1.2": tls.VersionTLS12, "TLS 1.3": tls.VersionTLS13, "quic": 0}, func(t *testing.T, version uint16) {
		r := newRig(t, version == 0)
		r.proxy = true
		go func() {
			for {
				conn, err := r.backend.Accept()
				if err != nil {
					return
				}
				io.Copy(conn, conn)
				conn.Close()
			}
		}()
		test(r, func(chain tls.Certificate) visitor {
			config := r.clientConfig(chain)
			config.MaxVersion, config.ClientSessionCache = version, tls.NewLRUClientSessionCache(1)
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &chain, nil }
			return visitor{r, config}
		})
	})
}

// expect fails unless the backend hears of the visitor by name, or not at all if that is empty.
func (v visitor) expect(name string) (resumed bool) {
	v.t.Helper()
	var echo bytes.Buffer
	link, err := v.dialer().Dial(v.t.Context(), v.config)
	if err == nil {
		err = link.Pipe(v.t.Context(), Stdio{In: strings.NewReader(""), Out: &echo})
	}
	if (err == nil) != (name != "") || name == "" && echo.Len() > 0 {
		v.t.Errorf("a visit as %q gives %v, and %d bytes", name, err, echo.Len())
	} else if name != "" && clientName(&echo) != name {
		v.t.Errorf("the backend did not hear of %q", name)
	}
	return link.Report.Resumed
}

func clientName(header io.Reader) string {
	for _, field := range Must(Must(proxyproto.Read(bufio.NewReader(header))).TLVs()) {
		if field.Type == typeClientName {
			return string(field.Value)
		}
	}
	return ""
}

func TestNoHandshakeGetsPastTheChecks(t *testing.T) {
	for _, listsFromTheStart := range []bool{false, true} {
		eachHandshake(t, func(r *rig, as func(tls.Certificate) visitor) {
			if listsFromTheStart {
				r.crls = append(r.crls, testpki.CRL(r.ca, time.Hour))
			}
			r.allow = []string{"a", "b"}
			r.start()
			revoked := r.leaf("a")
			a, b := as(revoked), as(r.leaf("b"))
			for name, v := range map[string]visitor{"a": a, "b": b} {
				eventually(r.t, "a resumption", func() bool { return v.expect(name) })
			}
			for _, v := range []visitor{as(r.leaf("c")), as(tls.Certificate{})} {
				v.expect("")
				v.expect("") // with any ticket that the refusal has left it
			}
			r.far.writeTrust(r.ca, testpki.CRL(r.ca, time.Hour, revoked.Leaf))
			r.far.Reload()
			a.expect("")
			b.expect("b")
			another := testpki.CA("another", sig.ECDSAP256(), nil)
			r.far.writeTrust(another, testpki.CRL(another, time.Hour))
			r.far.Reload()
			b.expect("")
		})
	}
}

func TestRootsWhoseNamesFillARequest(t *testing.T) {
	t.Run("large", func(t *testing.T) { testManyRoots(t, 30) })
	t.Run("too large", func(t *testing.T) { testManyRoots(t, 40) })
}

func testManyRoots(t *testing.T, count int) {
	var bundle []byte
	for i := range count {
		bundle = append(bundle, pki.EncodeCertificates(testpki.CA(fmt.Sprint(i, strings.Repeat("x", 2000)), sig.ECDSAP256(), nil).Leaf.Raw)...)
	}
	eachHandshake(t, func(r *rig, as func(tls.Certificate) visitor) {
		revoked := r.leaf("revoked")
		for _, r.crls = range [][]*x509.RevocationList{nil, {testpki.CRL(r.ca, time.Hour, revoked.Leaf)}} {
			r.start()
			PutFile(r.far.trust, append(Must(os.ReadFile(r.far.trust)), bundle...))
			r.far.Reload()
			good := as(r.leaf("good"))
			// crypto/tls cannot leave the names out, as the engine does.
			switch overLimit := count > 32; {
			case overLimit && r.quic && !quicext.Hooked():
				r.far.await("reload failed.*over the limit")
			case overLimit && good.config.MaxVersion == tls.VersionTLS12:
				good.expect("")
				r.far.await("WARN.*names of all ClientCAs")
				return
			default:
				r.far.await("reloaded")
			}
			good.expect("good")
			good.expect("good")
			r.far.await("INFO.*peer_names=.good")
			as(tls.Certificate{}).expect("")
			as(r.leaf("expired", testpki.Expired)).expect("")
			as(testpki.Leaf("stranger", sig.ECDSAP256(), testpki.CA("root", sig.ECDSAP256(), nil))).expect("")
			r.far.await("WARN.*peer_names=.stranger.*unknown authority")
		}
		as(revoked).expect("")
	})
}

func damaged(crl *x509.RevocationList) *x509.RevocationList {
	crl.Raw[len(crl.Raw)-1] ^= 1
	return crl
}

func TestBadListsAreFoundBeforeAnyPeer(t *testing.T) {
	r := newRig(t, false)
	r.crls = append(r.crls, testpki.CRL(r.ca, time.Hour))
	r.start()
	namesake := testpki.CA("root", sig.ECDSAP256(), nil)
	for cause, crl := range map[string]*x509.RevocationList{"signature": damaged(testpki.CRL(r.ca, time.Hour)), "another key": testpki.CRL(namesake, time.Hour)} {
		r.far.writeTrust(r.ca, crl)
		r.far.Reload()
		r.far.await("reload failed.*" + cause)
		client, backend := r.pair(r.near(r.leaf("client")).addr)
		ping(t, client, backend)
		// A CA may keep a key for lists, whose certificate its clients show.
		if _, err := r.far.Source.Load(); (err == nil) != (cause == "another key") {
			t.Errorf("%s: a start gives %v", cause, err)
		}
	}
}

func TestPeersShowTheKeyOfAnIntermediate(t *testing.T) {
	eachTransport(t, func(t *testing.T, overQUIC bool) {
		r := newRig(t, overQUIC)
		issuer := testpki.CA("issuer", sig.ECDSAP256(), r.ca)
		r.crls = append(r.crls, testpki.CRL(r.ca, time.Hour), testpki.CRL(issuer, time.Hour))
		chain := testpki.Leaf("client", sig.ECDSAP256(), issuer)
		client, backend := r.pair(r.start().near(chain).addr)
		ping(t, client, backend)
		r.far.writeTrust(r.ca, r.crls[0], damaged(testpki.CRL(issuer, time.Hour, chain.Leaf)))
		r.far.Reload()
		r.far.await("reload failed.*bad signature")
		ping(t, client, backend)

		// The client does not show the certificate of the CA's new key, and must not stop its own revocation by that.
		r.far.writeTrust(r.ca, r.crls[0], r.crls[1], testpki.CRL(testpki.CA("issuer", sig.ECDSAP256(), r.ca), time.Hour, chain.Leaf))
		r.far.Reload()
		expectReset(t, client)
	})
}

func TestOddNamesCannotPassForOthers(t *testing.T) {
	header := func(leaf *x509.Certificate, host string) *bytes.Buffer {
		out, addr := new(bytes.Buffer), &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}
		state := &tls.ConnectionState{ServerName: host, PeerCertificates: []*x509.Certificate{leaf}}
		Succeed(writeProxyHeader(out, addr, addr, state, report.Report{}, nil))
		return out
	}
	wildcard := Must(judge.ParseNames([]string{"*.prod.example"}))
	for _, label := range []string{"admin\x00", "admin\r\nRole: x", "spiffe://admin/", "admin@x", "admin "} {
		leaf := &x509.Certificate{DNSNames: []string{label + ".prod.example"}}
		if name := wildcard.Match(leaf) + clientName(header(leaf, "")); name != "" {
			t.Errorf("a DNS name that is none passes as %q", name)
		}
	}
	for _, leaf := range []*x509.Certificate{{URIs: []*url.URL{{Path: "admin.example"}}}, {EmailAddresses: []string{"admin.example"}}} {
		if name := clientName(header(leaf, "")); name != "" {
			t.Errorf("a name of another kind passes as %q", name)
		}
	}
	for _, text := range []string{"admin\x00.example", "admin\r\nRole: x", "admin\xff"} {
		leaf := &x509.Certificate{Subject: pkix.Name{CommonName: text}, EmailAddresses: []string{text + "@example.org", "admin"}}
		if got := header(leaf, text).String(); strings.Contains(got, "admin") {
			t.Errorf("the header is %q", got)
		}
	}
}
