package probe_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"maps"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/mlkem"
	"github.com/hybridtls/hybridtls/kex/x448sike"
	"github.com/hybridtls/hybridtls/probe"
	"github.com/hybridtls/hybridtls/tlsext"
)

func TestVerdicts(t *testing.T) {
	if testing.Short() {
		t.Skip("makes hundreds of handshakes")
	}
	t.Parallel()
	tls12 := func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 }
	small := func(b []byte) bool { return recordSize(b) <= 1400 }
	var probes sync.WaitGroup // which mostly wait, so -parallel need not limit them
	defer probes.Wait()
	for _, test := range []struct {
		name    string
		server  func(net.Conn)
		verdict probe.Verdict
		check   func(probe.Result) bool
	}{
		{"crypto/tls", std(curves(tls.X25519MLKEM768, tls.CurveP256)), probe.PostQuantum, func(r probe.Result) bool {
			return slices.Equal(r.Groups, []string{"X25519MLKEM768", "P-256"}) && r.Trusted && !r.Retried && len(r.Untested) == 0 &&
				slices.Equal(r.Findings, []string{"It still accepts classical clients, with TLS 1.2, P-256."}) && !r.PostQuantumAuthentication &&
				slices.Equal(r.Versions, []string{"TLS 1.3", "TLS 1.2"}) && !r.ClientCertificateRequested && len(r.OtherChains) == 0 &&
				slices.Equal(r.Signatures, []string{"ecdsa_secp256r1_sha256"}) && r.Hellos["split_records"]
		}},
		{"retry", std(curves(tls.SecP384r1MLKEM1024)), probe.PostQuantum, func(r probe.Result) bool { return r.Retried }},
		{"mutual TLS", std(func(c *tls.Config) { c.ClientAuth = tls.RequireAnyClientCert }), probe.PostQuantum, func(r probe.Result) bool {
			return r.ClientCertificateRequested && len(r.Signatures) == 1
		}},
		{"nothing classical", ours(func(c *tls.Config) { c.Certificates[0] = falconPKI.Server }, tlsext.WithPolicy(tlsext.RequireAll)), probe.PostQuantum, func(r probe.Result) bool {
			return !finds(r, "classical clients") && slices.Equal(r.Versions, []string{"TLS 1.3"}) && r.PostQuantumAuthentication
		}},
		{"no alerts", func(c net.Conn) { std(curves(tls.X25519MLKEM768, tls.X25519))(mute{c}) }, probe.PostQuantum, func(r probe.Result) bool {
			return len(r.Groups) == 2 && len(r.Versions) == 2 && len(r.Untested) == 0
		}},
		{"a handshake that cannot be finished", func(c net.Conn) { std(versions(tls.VersionTLS13, 0))(garbled{c}) }, probe.PostQuantum, func(r probe.Result) bool {
			return finds(r, "could not finish") && slices.Contains(r.Untested, "chain") && slices.Contains(r.Untested, "falcon512") && !r.Trusted
		}},
		{"wants another protocol", std(func(c *tls.Config) {
			c.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return nil, io.EOF }
		}), probe.Inconclusive, func(r probe.Result) bool { return strings.Contains(r.Summary, "speaks TLS") }},
		{"TLS 1.0", std(versions(tls.VersionTLS10, tls.VersionTLS10)), probe.Classical, func(r probe.Result) bool {
			return slices.Equal(r.Versions, []string{"TLS 1.0"}) && r.Trusted && r.Group == "x25519"
		}},
		{"every version", std(versions(tls.VersionTLS10, 0)), probe.PostQuantum, func(r probe.Result) bool { return len(r.Versions) == 4 }},
		{"RSA key exchange", std(func(c *tls.Config) {
			c.MaxVersion, c.CipherSuites, c.Certificates[0] = tls.VersionTLS12, []uint16{tls.TLS_RSA_WITH_AES_128_CBC_SHA}, rsaPKI().Server
		}), probe.Classical, func(r probe.Result) bool { return r.Group == "rsa" && r.Chain[0].KeyBits >= 2048 }},
		{"two chains in TLS 1.2", std(func(c *tls.Config) {
			c.MaxVersion, c.ClientAuth, c.Certificates = tls.VersionTLS12, tls.RequestClientCert, append(c.Certificates, rsaPKI().Server)
		}), probe.Classical, func(r probe.Result) bool {
			return r.Signature == "ecdsa_secp256r1_sha256" && len(r.OtherChains) == 1 && r.OtherChains[0][0].Key == "RSA" && r.ClientCertificateRequested
		}},
		{"closes on TLS 1.3", closing(func(b []byte) bool { return !bytes.Contains(b, []byte("\x13\x01\x13\x02")) }, std(tls12)), probe.Classical, func(r probe.Result) bool {
			return finds(r, "any hello that offers TLS 1.3")
		}},
		{"hangs on TLS 1.3", middlebox(func(b []byte) bool { return !bytes.Contains(b, []byte("\x13\x01\x13\x02")) }, std(tls12)), probe.Classical, func(r probe.Result) bool {
			return finds(r, "any hello that offers TLS 1.3")
		}},
		{"closes on large hellos", closing(small, std(nil)), probe.Intolerant, nil},
		{"Falcon", ours(func(c *tls.Config) { c.Certificates = append(c.Certificates, falconPKI.Server) }), probe.PostQuantum, func(r probe.Result) bool {
			return r.Signature == "falcon512" && len(r.Signatures) == 2 && len(r.Chain) == 2 && r.Chain[1].PostQuantum && r.ChainBytes > 3500 && !r.Trusted &&
				r.PostQuantumAuthentication && len(r.OtherChains) == 1 && r.OtherChains[0][0].SHA256 == fmt.Sprintf("%x", sha256.Sum256(ecdsaPKI.Server.Certificate[0]))
		}},
		{"curves", std(curves(tls.X25519)), probe.Classical, func(r probe.Result) bool { return strings.Contains(r.NextStep, "Enable X25519MLKEM768") }},
		{"TLS 1.2", std(tls12), probe.Classical, func(r probe.Result) bool { return r.Version == "TLS 1.2" && strings.Contains(r.NextStep, "TLS 1.3") }},
		{"only SIKE", ours(nil, tlsext.WithGroups(x448sike.All()[0])), probe.Classical, func(r probe.Result) bool {
			return strings.Contains(strings.Join(r.Findings, ""), "SIKE is broken")
		}},
		{"a rare hybrid", ours(nil, tlsext.WithGroups(mlkem.MLKEM512(), classical.X25519())), probe.PostQuantum, func(r probe.Result) bool {
			return strings.Contains(strings.Join(r.Findings, ""), "default groups gets x25519") && strings.Contains(r.NextStep, "X25519MLKEM768")
		}},
		{"only X448", ours(nil, tlsext.WithGroups(classical.X448())), probe.Classical, nil},
		{"drops large hellos", middlebox(small, std(nil)), probe.Intolerant, func(r probe.Result) bool {
			return r.Hellos["small"] && !r.Hellos["large"] && slices.Contains(r.Groups, "X25519MLKEM768") && r.Trusted
		}},
		{"drops large hellos for TLS 1.2", middlebox(small, std(tls12)), probe.Intolerant, nil},
		{"drops split hellos", middlebox(func(b []byte) bool { return len(b) >= recordSize(b) }, std(nil)), probe.Intolerant, func(r probe.Result) bool {
			return r.Hellos["large"] && !r.Hellos["split_segments"]
		}},
		{"silent", silent, probe.Unreachable, nil},
		{"closes", func(net.Conn) {}, probe.Unreachable, nil},
		{"a bare mail port", smtp(silent, "220 ESMTP"), probe.Inconclusive, func(r probe.Result) bool { return strings.Contains(r.NextStep, "smtp://"+r.Host) }},
		{"not TLS", func(c net.Conn) { io.WriteString(c, "SSH-2.0-x\r\n") }, probe.Unreachable, nil},
	} {
		probes.Go(func() {
			r := probe.Probe(t.Context(), serve(t, test.server), probe.Options{Roots: ecdsaPKI.Roots, Timeout: 2 * time.Second})
			if r.Verdict != test.verdict || r.Summary == "" || r.NextStep == "" || test.check != nil && !test.check(r) {
				t.Errorf("%s: want %s, got %+v", test.name, test.verdict, r)
			}
		})
	}
}

func TestQUIC(t *testing.T) {
	for group, verdict := range map[tls.CurveID]probe.Verdict{tls.X25519MLKEM768: probe.PostQuantum, tls.X25519: probe.Classical} {
		listener := Must(quic.ListenAddr("127.0.0.1:0", config(func(c *tls.Config) { c.NextProtos, c.CurvePreferences = []string{"h3"}, []tls.CurveID{group} }), nil))
		defer listener.Close()
		go func() {
			for err := error(nil); err == nil; _, err = listener.Accept(context.Background()) {
			}
		}()
		if r := probe.Probe(t.Context(), listener.Addr().String(), probe.Options{QUIC: true}); r.Verdict != verdict || len(r.Groups) != 1 || len(r.Chain) != 1 {
			t.Errorf("want %s, got %+v", verdict, r)
		} else if len(r.Untested) > 0 && strings.Contains(r.NextStep, "Falcon") {
			t.Errorf("it could not ask for Falcon, and advises: %s", r.NextStep)
		}
	}
}

func TestBadProtocolsAreNotBlamedOnTheServer(t *testing.T) {
	listener := Must(quic.ListenAddr("127.0.0.1:0", config(func(c *tls.Config) { c.NextProtos = []string{"h3"} }), nil))
	defer listener.Close()
	for _, target := range []string{serve(t, std(nil)), "quic://" + listener.Addr().String()} {
		for _, name := range []string{"", strings.Repeat("x", 256)} {
			r := probe.Probe(t.Context(), target, probe.Options{ALPN: []string{"h3", name}})
			if r.Verdict != probe.Inconclusive || !strings.Contains(r.NextStep, "list of protocols") {
				t.Errorf("%s with a name of %d bytes: %+v", target, len(name), r)
			}
		}
	}
}

func TestAllIsBounded(t *testing.T) {
	arrived, release := make(chan int, 64), make(chan struct{})
	var addrs []string
	for i := range 3 {
		addrs = append(addrs, serve(t, func(c net.Conn) { arrived <- i; <-release; io.WriteString(c, "SSH-2.0-x\r\n"); silent(c) }))
	}
	done := make(chan []int)
	go func() {
		var order []int
		probe.All(t.Context(), addrs, probe.Options{}, 2, func(i int, _ probe.Result) { order = append(order, i) })
		done <- order
	}()
	for range 2 {
		if <-arrived == 2 {
			t.Error("the third host did not wait")
		}
	}
	select {
	case i := <-arrived:
		t.Errorf("host %d had a connection too many", i)
	case <-time.After(50 * time.Millisecond):
	}
	close(release)
	if order := <-done; len(order) != 3 {
		t.Errorf("results came for %v", order)
	}
}

func TestCertificateAsAnAuditorKnowsIt(t *testing.T) {
	before := time.Now().Truncate(time.Second)
	r := probe.Probe(t.Context(), serve(t, std(nil)), probe.Options{})
	leaf := Must(x509.ParseCertificate(ecdsaPKI.Server.Certificate[0]))
	c := r.Chain[0]
	if c.SHA256 != fmt.Sprintf("%x", sha256.Sum256(leaf.Raw)) || c.Serial != fmt.Sprintf("%X", leaf.SerialNumber.Bytes()) ||
		c.Issuer != leaf.Issuer.String() || !slices.Contains(c.Names, "localhost") || !slices.Contains(c.Names, "127.0.0.1") || c.KeyBits != 256 {
		t.Errorf("%+v", c)
	}
	if r.Time.Before(before) || r.ToolVersion == "" || r.Address != r.Host {
		t.Errorf("%+v", r)
	}
}

func TestFewConnections(t *testing.T) {
	for name, server := range map[string]func(net.Conn){
		"crypto/tls": std(versions(tls.VersionTLS10, 0)),
		"ours":       ours(func(c *tls.Config) { c.Certificates = append(c.Certificates, falconPKI.Server, rsaPKI().Server) }),
	} {
		const most = 30
		r := probe.Probe(t.Context(), serve(t, limited(func(n int64) bool { return n <= most }, server)), probe.Options{Timeout: 2 * time.Second})
		if r.Verdict != probe.PostQuantum || len(r.Untested) > 0 {
			t.Errorf("%s needs more than %d connections: %+v", name, most, r)
		}
	}
}

// Whatever a limit lets through, a probe knows the truth or says that it does not.
func TestLimitsCauseNoWrongResult(t *testing.T) {
	if testing.Short() {
		t.Skip("makes thousands of handshakes")
	}
	t.Parallel()
	server := std(curves(tls.X25519MLKEM768, tls.X25519, tls.CurveP256))
	truth := probe.Probe(t.Context(), serve(t, server), probe.Options{})
	limits := map[string]func(int64) bool{}
	for k := range int64(14) {
		limits[fmt.Sprint("only the first ", k+1)] = func(n int64) bool { return n <= k+1 }
		limits[fmt.Sprint("a gap of three after ", k)] = func(n int64) bool { return n <= k || n > k+3 }
	}
	for k := int64(1); k < 10; k++ {
		limits[fmt.Sprint(k, " in ten, steadily")] = func(n int64) bool { return n*k/10 != (n-1)*k/10 }
	}
	var probes sync.WaitGroup
	defer probes.Wait()
	for name, admits := range limits {
		probes.Go(func() {
			r := probe.Probe(t.Context(), serve(t, limited(admits, server)), probe.Hurried)
			passes := strings.HasPrefix(name, "a gap") // and so waiting settles everything
			if r.Verdict == probe.Inconclusive && !passes {
				return
			}
			known := slices.Concat(r.Groups, r.Signatures, r.Versions, r.Untested)
			missing := slices.DeleteFunc(slices.Concat(truth.Groups, truth.Signatures, truth.Versions), func(s string) bool { return slices.Contains(known, s) })
			if r.Verdict != probe.PostQuantum || len(missing) > 0 || slices.Contains(slices.Collect(maps.Values(r.Hellos)), false) {
				t.Errorf("%s: missing %v in %+v", name, missing, r)
			}
			if passes && len(r.Untested) > 0 {
				t.Errorf("%s: waiting did not settle %v", name, r.Untested)
			}
		})
	}
}

func TestStartTLS(t *testing.T) {
	const greeting, hello = "220 ESMTP", "250 STARTTLS"
	for _, test := range []struct {
		server  func(net.Conn)
		verdict probe.Verdict
		text    string
	}{
		{smtp(std(nil), greeting, hello, "220 go"), probe.PostQuantum, "X25519MLKEM768"},
		{smtp(std(curves(tls.X25519)), greeting, hello, "220 go"), probe.Classical, "x25519"},
		{smtp(silent, greeting, hello, "502 no"), probe.Unreachable, "Enable TLS"},
		{smtp(std(nil), greeting, hello, "220 go\r\n250 forged"), probe.Inconclusive, "plain text"},
		{smtp(silent, greeting), probe.Inconclusive, "longer timeout"},
		{smtp(silent, "421 busy"), probe.Inconclusive, "421 busy"},
		{smtp(silent, "* OK IMAP"), probe.Inconclusive, "Probe imap://"},
		{std(nil), probe.Inconclusive, "Probe tls://"},
	} {
		t.Run(test.text, func(t *testing.T) {
			t.Parallel()
			addr := serve(t, test.server)
			r := probe.Probe(t.Context(), "smtp://user:secret@"+addr+"/path", probe.Options{Timeout: time.Second})
			if r.Verdict != test.verdict || !strings.Contains(r.Summary+r.NextStep, test.text) || r.Host != "smtp://"+addr {
				t.Errorf("want %s, got %+v", test.verdict, r)
			}
		})
	}
}

func TestRateIsSharedByAllTargets(t *testing.T) {
	var connections atomic.Int64
	addr := serve(t, limited(func(n int64) bool { connections.Add(1); return true }, std(nil)))
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(300*time.Millisecond, cancel)
	probe.All(ctx, []string{addr, addr, addr}, probe.Options{Rate: 0.01}, 3, func(_ int, r probe.Result) {
		if r.Verdict != probe.Inconclusive {
			t.Errorf("a probe that was stopped says: %+v", r)
		}
	})
	if n := connections.Load(); n > 1 {
		t.Errorf("%d connections, where the second was due after 100 seconds", n)
	}
}

// BenchmarkFleet reports the time and the connections for each target, and all the memory that the process has taken.
func BenchmarkFleet(b *testing.B) {
	var connections atomic.Int64
	addr := serve(b, limited(func(int64) bool { connections.Add(1); return true }, std(nil)))
	for _, size := range []int{500, 5000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			connections.Store(0)
			for b.Loop() {
				var results []probe.Result
				probe.All(b.Context(), slices.Repeat([]string{addr}, size), probe.Options{}, 64, func(_ int, r probe.Result) { results = append(results, r) })
				if i := slices.IndexFunc(results, func(r probe.Result) bool { return r.Verdict != probe.PostQuantum }); i >= 0 {
					b.Fatalf("%+v", results[i])
				}
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(b.Elapsed().Microseconds())/1000/float64(b.N*size), "ms/target")
			b.ReportMetric(float64(connections.Load())/float64(b.N*size), "connections/target")
			b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
		})
	}
}
