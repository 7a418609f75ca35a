package probe_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/kex/mlkem"
	"github.com/hybridtls/hybridtls/kex/x448sike"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/probe"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	ecdsaPKI  = must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: sig.ECDSAP256()}))
	falconPKI = must(pki.NewHierarchy(pki.HierarchyOptions{Intermediate: true}))
)

func serve(t *testing.T, handle func(net.Conn)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func config(edit func(*tls.Config)) *tls.Config {
	c := &tls.Config{Certificates: []tls.Certificate{ecdsaPKI.Server}}
	if edit != nil {
		edit(c)
	}
	return c
}

func std(edit func(*tls.Config)) func(net.Conn) {
	return func(conn net.Conn) { io.Copy(io.Discard, tls.Server(conn, config(edit))) }
}

func ours(edit func(*tls.Config), opts ...tlsext.Option) func(net.Conn) {
	return func(conn net.Conn) { io.Copy(io.Discard, tlsext.Server(conn, config(edit), opts...)) }
}

type replayed struct {
	io.Reader
	inner
}

type inner struct{ net.Conn }

// middlebox judges a connection by its first read, and says nothing to one that it drops.
func middlebox(passes func(first []byte) bool, next func(net.Conn)) func(net.Conn) {
	return func(conn net.Conn) {
		first := make([]byte, 1<<16)
		n, _ := conn.Read(first)
		if n < 5 || !passes(first[:n]) {
			io.Copy(io.Discard, conn)
			return
		}
		next(replayed{io.MultiReader(strings.NewReader(string(first[:n])), conn), inner{conn}})
	}
}

func recordSize(b []byte) int { return 5 + int(b[3])<<8 + int(b[4]) }

func TestVerdicts(t *testing.T) {
	if testing.Short() {
		t.Skip("makes hundreds of handshakes")
	}
	curves := func(ids ...tls.CurveID) func(*tls.Config) { return func(c *tls.Config) { c.CurvePreferences = ids } }
	tls12 := func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 }
	small := func(b []byte) bool { return recordSize(b) <= 1400 }
	for _, test := range []struct {
		name    string
		server  func(net.Conn)
		verdict probe.Verdict
		check   func(probe.Result) bool
	}{
		{"crypto/tls", std(curves(tls.X25519MLKEM768, tls.CurveP256)), probe.PostQuantum, func(r probe.Result) bool {
			return slices.Equal(r.Groups, []string{"X25519MLKEM768", "P-256"}) && r.Trusted && !r.Retried && len(r.Findings) == 0 &&
				slices.Equal(r.Signatures, []string{"ecdsa_secp256r1_sha256"}) && r.Hellos["split_records"]
		}},
		{"retry", std(curves(tls.SecP384r1MLKEM1024)), probe.PostQuantum, func(r probe.Result) bool { return r.Retried }},
		{"mutual TLS", std(func(c *tls.Config) { c.ClientAuth = tls.RequireAnyClientCert }), probe.PostQuantum, nil},
		{"Falcon", ours(func(c *tls.Config) { c.Certificates = append(c.Certificates, falconPKI.Server) }), probe.PostQuantum, func(r probe.Result) bool {
			return r.Signature == "falcon512" && len(r.Signatures) == 2 && len(r.Chain) == 2 && r.Chain[1].PostQuantum && r.ChainBytes > 3500 && !r.Trusted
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
			return r.Hellos["small"] && !r.Hellos["large"] && slices.Contains(r.Untested, "X25519MLKEM768")
		}},
		{"drops large hellos for TLS 1.2", middlebox(small, std(tls12)), probe.Intolerant, nil},
		{"drops split hellos", middlebox(func(b []byte) bool { return len(b) >= recordSize(b) }, std(nil)), probe.Intolerant, func(r probe.Result) bool {
			return r.Hellos["large"] && !r.Hellos["split_segments"]
		}},
		{"silent", func(c net.Conn) { io.Copy(io.Discard, c) }, probe.Unreachable, nil},
		{"not TLS", func(c net.Conn) { io.WriteString(c, "SSH-2.0-x\r\n") }, probe.Unreachable, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			r := probe.Probe(t.Context(), serve(t, test.server), probe.Options{Roots: ecdsaPKI.Roots, Timeout: 3 * time.Second})
			if r.Verdict != test.verdict || r.Summary == "" || r.NextStep == "" || test.check != nil && !test.check(r) {
				t.Errorf("want %s, got %+v", test.verdict, r)
			}
		})
	}
}

func TestQUIC(t *testing.T) {
	for group, verdict := range map[tls.CurveID]probe.Verdict{tls.X25519MLKEM768: probe.PostQuantum, tls.X25519: probe.Classical} {
		listener := must(quic.ListenAddr("127.0.0.1:0", config(func(c *tls.Config) { c.NextProtos, c.CurvePreferences = []string{"h3"}, []tls.CurveID{group} }), nil))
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

func TestAllIsBounded(t *testing.T) {
	arrived, release := make(chan int, 64), make(chan struct{})
	var addrs []string
	for i := range 3 {
		addrs = append(addrs, serve(t, func(net.Conn) { arrived <- i; <-release }))
	}
	done := make(chan []int)
	go func() {
		var order []int
		probe.All(t.Context(), addrs, probe.Options{}, 2, func(i int, _ probe.Result) { order = append(order, i) })
		done <- order
	}()
	for range 6 { // the first three hellos of two hosts
		if <-arrived == 2 {
			t.Error("the third host did not wait")
		}
	}
	close(release)
	if order := <-done; len(order) != 3 {
		t.Errorf("results came for %v", order)
	}
}
