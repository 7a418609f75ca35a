package tunnel

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"
	"github.com/pires/go-proxyproto/tlvparse"
	"github.com/quic-go/quic-go/http3"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/hybridtls/hybridtls/internal/judge"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/sig"
)

const workload = "spiffe://example.org/web"

// spiffe leaves a certificate with a URI for its only name.
func spiffe(c *x509.Certificate) {
	c.Subject, c.DNSNames, c.URIs = pkix.Name{}, nil, []*url.URL{Must(url.Parse(workload))}
}

func expectLines(t *testing.T, page string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		WantText(t, page, "\n"+line)
	}
}

func TestOnlyAllowedClientsAreAdmitted(t *testing.T) {
	eachTransport(t, func(t *testing.T, overQUIC bool) {
		r := newRig(t, overQUIC)
		r.allow = []string{workload}
		r.start()
		near := r.near(r.leaf("", spiffe))
		eventually(t, "a resumption", func() bool {
			client, backend := r.pair(near.addr)
			ping(t, client, backend)
			return strings.Contains(r.far.output(), "resumed=true")
		})
		r.far.await(`INFO .*peer_names=.` + workload)

		other := r.leaf("other")
		r.expectRefusal(r.near(other).addr)
		r.far.await(fmt.Sprintf(`WARN .*peer_names=.other. peer_serial=%X .*none of the allowed names`, other.Leaf.SerialNumber))
		r.expectRefusal(r.near(testpki.Leaf("stranger", sig.ECDSAP256(), testpki.CA("root", sig.ECDSAP256(), nil))).addr)
		r.far.await(`WARN .*remote_addr=127.*peer_names=.stranger. peer_serial=.*unknown authority`)

		// The same listener, and so the same ticket keys, with another list.
		r.far.Source.Allow[0] = judge.Name{DNS: "other"}
		r.far.Open() // whose lock orders that before the next handshake
		r.expectRefusal(near.addr)
		r.far.await(`WARN .*peer_names=.` + workload + `.*none of the allowed names`)

		_, page := r.far.status()("/metrics")
		expectLines(t, page, `hybridtls_refusals_total{reason="not_allowed"} 2`, `hybridtls_refusals_total{reason="bad_certificate"} 1`)
	})
}

func TestReloadResetsWhoIsNowRefused(t *testing.T) {
	eachTransport(t, func(t *testing.T, overQUIC bool) {
		r := newRig(t, overQUIC).start()
		bad := r.leaf("bad")
		nearBad, nearGood := r.near(bad), r.near(r.leaf("good"))
		badClient, badBackend := r.pair(nearBad.addr)
		client, backend := r.pair(nearGood.addr)
		ping(t, badClient, badBackend)
		ping(t, client, backend)

		r.far.writeTrust(r.ca, testpki.CRL(r.ca, time.Hour, bad.Leaf))
		r.far.Reload()
		expectReset(t, badClient)
		expectReset(t, badBackend)
		r.far.await(`connection reset.*peer_names=.bad.*was revoked`)
		r.expectRefusal(nearBad.addr) // which has a ticket
		ping(t, client, backend)

		nearGood.writeTrust(r.ca, testpki.CRL(r.ca, time.Hour, r.server.Leaf))
		nearGood.Reload()
		expectReset(t, client)
		expectReset(t, backend)
		r.expectRefusal(nearGood.addr)
	})
}

func TestReloadDuringAHandshake(t *testing.T) {
	r := newRig(t, false).start()
	client := r.leaf("client")
	config := r.clientConfig(client)
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		r.far.writeTrust(testpki.CA("another", sig.ECDSAP256(), nil))
		r.far.Reload()
		return &client, nil
	}
	link := Must(r.dialer().Dial(t.Context(), config))
	defer link.Close()
	expectReset(t, link.TCP)
	r.far.await("WARN.*unknown authority")
}

func TestReloadResetsHTTPClients(t *testing.T) {
	eachTransport(t, func(t *testing.T, overQUIC bool) {
		r := newRig(t, overQUIC)
		tcp := r.listen("127.0.0.1:0")
		Succeed(r.far.ServeHTTP(tcp, r.udp, http.NotFoundHandler()))
		client := r.leaf("client")
		config := r.clientConfig(client)
		config.NextProtos = []string{"h3", "http/1.1"}
		link := Must(r.dialer().Dial(t.Context(), config))
		defer link.Close()
		if overQUIC {
			request := Must(http.NewRequest("GET", "https://a/", nil))
			Must(new(http3.Transport).NewClientConn(link.QUIC).RoundTrip(request))
		} else {
			io.WriteString(link.TCP, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
			Must(link.TCP.Read(make([]byte, 1)))
		}
		r.far.writeTrust(r.ca, testpki.CRL(r.ca, time.Hour, client.Leaf))
		r.far.Reload()
		r.far.await("connection reset.*was revoked")
		r.far.awaitEmpty()
	})
}

func TestReloadKeepsWhatWorks(t *testing.T) {
	r := newRig(t, false)
	r.crls = append(r.crls, testpki.CRL(r.ca, time.Hour))
	long := r.leaf("localhost")
	long.Certificate = append(long.Certificate, slices.Repeat([][]byte{r.ca.Leaf.Raw}, 16)...)
	for cause, spoil := range map[string]func(*node){
		"expired on":             func(n *node) { n.setChain(r.leaf("localhost", testpki.Expired)) },
		"17 certificates.*limit": func(n *node) { n.setChain(long) },
		"is not valid until":     func(n *node) { n.setChain(r.leaf("localhost", func(c *x509.Certificate) { c.NotBefore = c.NotAfter })) },
		"not current":            func(n *node) { n.writeTrust(r.ca, testpki.CRL(r.ca, -time.Minute)) },
		"trust.pem":              func(n *node) { os.Remove(n.trust) },
		"bytes, over the limit": func(n *node) {
			n.setChain(r.leaf("localhost", func(c *x509.Certificate) {
				c.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 999}, Value: make([]byte, 256<<10)}}
			}))
		},
		"not for a server": func(n *node) {
			n.setChain(r.leaf("localhost", func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} }))
		},
	} {
		r.start()
		near := r.near(r.leaf("client"))
		r.pair(near.addr)
		spoil(r.far)
		r.far.Reload()
		r.far.await("reload failed.*" + cause)
		client, backend := r.pair(r.near(r.leaf("client")).addr)
		ping(t, client, backend)
	}
}

func TestMaxConns(t *testing.T) {
	eachTransport(t, func(t *testing.T, overQUIC bool) {
		r := newRig(t, overQUIC)
		r.limits.Conns = 2
		near := r.start().near(r.leaf("client"))
		first, _ := r.pair(near.addr)
		client, backend := r.pair(near.addr)
		r.expectRefusal(near.addr)
		r.far.await("limit of 2 connections")
		ping(t, client, backend)

		reset(first)
		eventually(t, "a free place", func() bool { return r.far.Open() == 1 })
		client, backend = r.pair(near.addr)
		ping(t, client, backend)
	})
}

func TestIdleTimeout(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, overQUIC bool) {
		r := newRig(t, overQUIC)
		r.limits.Idle = time.Second
		client, backend := r.pair(r.start().near(r.leaf("client")).addr)
		for range 15 { // one direction is enough to keep it
			time.Sleep(r.limits.Idle / 10)
			io.WriteString(backend, "x")
		}
		if got := expectReset(t, client); len(got) != 15 {
			t.Errorf("it was reset after %d of 15 bytes", len(got))
		}
		expectReset(t, backend)
		r.far.await("INFO.*idle timeout")
	})
}

func TestStatus(t *testing.T) {
	r := newRig(t, false).start()
	r.far.writeTrust(r.ca, testpki.CRL(r.ca, 84*time.Hour))
	r.far.Reload()
	get, before := r.far.status(), len(r.far.output())
	for _, leave := range []func(net.Conn){reset, func(conn net.Conn) { conn.Close() }} {
		leave(Must(net.Dial("tcp", r.far.addr.String())))
	}
	eventually(t, "two health checks", func() bool {
		_, page := get("/metrics")
		return strings.Contains(page, "hybridtls_silent_connections_total 2")
	})
	r.far.awaitEmpty()
	if logged := r.far.output()[before:]; logged != "" {
		t.Errorf("health checks logged %s", logged)
	}

	client, backend := r.pair(r.near(r.leaf("chosen-by-the-peer")).addr)
	ping(t, client, backend)
	_, page := get("/metrics")
	expectLines(t, page, "hybridtls_connections_open 1", `hybridtls_reloads_total{result="done"} 1`,
		`hybridtls_connections_total{group="X25519MLKEM768",transport="tcp",why_classical="",why_classical_authentication="peer_certificate"} 1`,
		fmt.Sprint(`hybridtls_expiry_timestamp_seconds{kind="certificate",name="own.pem"} `, float64(r.server.Leaf.NotAfter.Unix())),
		`hybridtls_expiry_timestamp_seconds{kind="crl",name="CN=root"} `)
	if problems := Must(promlint.New(strings.NewReader(page)).Lint()); len(problems) > 0 {
		t.Errorf("promlint finds %v", problems)
	}
	if code, _ := get("/healthz"); code != http.StatusOK || strings.Contains(page, "chosen-by-the-peer") {
		t.Errorf("the health is %d, and the metrics are:\n%s", code, page)
	}

	drained := make(chan struct{})
	go func() {
		r.far.Drain(patience)
		close(drained)
	}()
	r.far.await("draining")
	if code, _ := get("/healthz"); code != http.StatusServiceUnavailable {
		t.Errorf("the health of a draining service is %d", code)
	}
	client.Close()
	backend.Close()
	<-drained
}

func TestProxyHeader(t *testing.T) {
	eachTransport(t, func(t *testing.T, overQUIC bool) {
		r := newRig(t, overQUIC)
		r.proxy, r.allow = true, []string{"*.prod.example"}
		config := r.start().clientConfig(r.leaf("web", func(c *x509.Certificate) { c.DNSNames = append(c.DNSNames, "web.prod.example") }))
		config.ServerName = "localhost"
		link := Must(r.dialer().Dial(t.Context(), config))
		go link.Pipe(t.Context(), Stdio{In: strings.NewReader("payload"), Out: io.Discard})
		backend := bufio.NewReader(r.accept())
		header := Must(proxyproto.Read(backend))
		expectAll(t, backend, []byte("payload"))

		var local net.Addr
		if overQUIC {
			local = link.QUIC.LocalAddr()
		} else {
			local = link.TCP.LocalAddr()
		}
		_, port, _ := net.SplitHostPort(local.String())
		fields := Must(header.TLVs())
		ssl, _ := tlvparse.FindSSL(fields)
		name, _ := ssl.ClientCN()
		got := fmt.Sprintf("%d %s %v %v %s %x=%s %v %s", header.Version, header.SourceAddr.Network(), header.SourceAddr, header.DestinationAddr,
			fields[0].Value, fields[1].Type, fields[1].Value, ssl.Verified(), name)
		if want := fmt.Sprintf("2 tcp 127.0.0.1:%s %v localhost e0=web.prod.example true web", port, r.far.addr); got != want {
			t.Errorf("the header has %s, want %s", got, want)
		}
	})
}

func TestUnixSockets(t *testing.T) {
	needLinux(t)
	r, dir := newRig(t, false), t.TempDir()
	in := func(name string) Address { return Must(ParseAddress("unix:" + filepath.Join(dir, name))) }
	abandoned := Must(in("near").Listen()).(*net.UnixListener)
	if _, err := in("near").Listen(); err == nil {
		t.Fatal("a socket in use was replaced")
	}
	abandoned.SetUnlinkOnClose(false)
	abandoned.Close()
	os.WriteFile(in("file").Name, nil, 0o600)
	if _, err := in("file").Listen(); err == nil {
		t.Fatal("a file was replaced")
	}

	r.backend = Must(in("backend").Listen())
	defer r.backend.Close()
	near := r.start().nearOn(Must(in("near").Listen()), r.leaf("client"))
	client, backend := r.pair(near.addr)
	for _, way := range [][2]halfCloser{{client, backend}, {backend, client}} {
		go func() {
			way[0].Write(stream())
			way[0].CloseWrite()
		}()
		expectAll(t, way[1], stream())
	}
	near.Drain(patience)
	if _, err := os.Stat(in("near").Name); err == nil {
		t.Error("the socket's file is still there")
	}
}

func TestReportCutsLongText(t *testing.T) {
	r := newRig(t, false)
	long := strings.Repeat("long", 5000)
	r.server = r.leaf(long)
	link, err := r.start().dialer().Dial(t.Context(), r.clientConfig(r.leaf("client")))
	if text := Must(json.Marshal(link.Report)); err == nil || len(text) > 10_000 || !strings.HasSuffix(link.Report.PeerNames[0], "long...") {
		t.Errorf("after %v, the report has %d bytes", err, len(text))
	}
}
