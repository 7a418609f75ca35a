package grpcext_test

import (
	"context"
	"crypto/ecdh"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"go/version"
	"net"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/credentials"

	"github.com/hybridtls/hybridtls/grpcext"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
)

type newCreds = func(*tls.Config) credentials.TransportCredentials

func ours(config *tls.Config) credentials.TransportCredentials { return grpcext.NewTLS(config) }

// A meeting is a handshake between credentials and a peer on crypto/tls.
type meeting struct {
	isClient     bool
	config, peer *tls.Config
	authority    string
	hideSocket   bool
	ctx          context.Context
	clientOnly   bool // the case means nothing to a server
}

// outcome runs the handshake, and describes all that gRPC can see of it.
func (m *meeting) outcome(newTLS newCreds) string {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	raw := Must(net.Dial("tcp", listener.Addr().String()))
	far := Must(listener.Accept())
	defer raw.Close()
	defer far.Close()
	raw.SetDeadline(time.Now().Add(time.Minute))
	if m.hideSocket {
		raw = struct{ net.Conn }{raw}
	}

	var conn net.Conn
	var auth credentials.AuthInfo
	var err error
	if creds := newTLS(m.config).Clone(); m.isClient {
		if m.ctx.Err() == nil {
			go tls.Server(far, m.peer).Handshake()
		}
		conn, auth, err = creds.ClientHandshake(m.ctx, m.authority, raw)
	} else {
		go tls.Client(far, m.peer).Handshake()
		conn, auth, err = creds.ServerHandshake(raw)
	}
	if err != nil {
		_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
		return fmt.Sprint("failed; unverified: ", unverified, "; canceled: ", err == context.Canceled)
	}
	info := auth.(credentials.TLSInfo)
	socket, isSocket := conn.(syscall.Conn)
	if isSocket {
		Must(socket.SyscallConn())
	}
	return fmt.Sprintln("connected;", info.AuthType(), info.SecurityLevel, tls.VersionName(info.State.Version),
		info.GetSecurityValue().(*credentials.TLSChannelzSecurityValue).StandardName, info.State.ServerName, info.State.NegotiatedProtocol,
		len(info.State.VerifiedChains), info.ValidateAuthority("localhost:1") == nil, "ID:", info.SPIFFEID, "socket:", isSocket)
}

// compare requires the same outcome from us as from gRPC in both roles, and that it contains want.
func compare(t *testing.T, want string, change func(*meeting)) {
	for _, isClient := range []bool{true, false} {
		client, server := configs(sig.ECDSAP256())
		client.ServerName = "localhost"
		m := &meeting{isClient: isClient, config: server, peer: client, authority: "localhost:443", ctx: t.Context()}
		if isClient {
			m.config, m.peer = client, server
		}
		m.peer.NextProtos = []string{"h2"}
		change(m)
		if m.clientOnly && !isClient {
			continue
		}
		got, stock := m.outcome(ours), m.outcome(credentials.NewTLS)
		if got != stock || !strings.Contains(stock, want) {
			t.Errorf("as client: %v, want %q\nours:  %s\nstock: %s", isClient, want, got, stock)
		}
	}
}

func onlySuite(id uint16) func(*meeting) {
	return func(m *meeting) {
		m.config.MaxVersion, m.peer.CipherSuites = tls.VersionTLS12, []uint16{id}
	}
}

const cbc = tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA

// peerNamed gives the peer a certificate with these URIs, which is not verified.
func peerNamed(uris ...string) func(*meeting) {
	return func(m *meeting) {
		template := new(x509.Certificate)
		for _, uri := range uris {
			template.URIs = append(template.URIs, Must(url.Parse(uri)))
		}
		old := m.peer.Certificates[0]
		der := Must(x509.CreateCertificate(rand.Reader, template, template, Must(x509.ParseCertificate(old.Certificate[0])).PublicKey, old.PrivateKey))
		m.peer.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: old.PrivateKey}}
		m.config.InsecureSkipVerify, m.config.ClientAuth, m.config.ClientCAs = true, tls.RequireAnyClientCert, nil
	}
}

func TestHandshakeIsAsUnderGRPC(t *testing.T) {
	for _, c := range []struct {
		name, want string
		change     func(*meeting)
	}{
		{"on a socket", "socket: true", func(*meeting) {}},
		{"on something else", "socket: false", func(m *meeting) { m.hideSocket = true }},
		{"a permitted suite", "CHACHA20", onlySuite(tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256)},
		{"a forbidden suite", "failed", onlySuite(cbc)},
		{"a forbidden suite that is named", "CBC", func(m *meeting) {
			onlySuite(cbc)(m)
			m.config.CipherSuites = []uint16{cbc}
		}},
		{"a forbidden suite in a chosen config", "failed", func(m *meeting) {
			onlySuite(cbc)(m)
			chosen := m.config.Clone()
			m.config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return chosen, nil }
		}},
		{"a protocol of the program's", " other ", func(m *meeting) {
			m.config.NextProtos, m.peer.NextProtos = []string{"other"}, []string{"other", "h2"}
		}},
		{"an untrusted peer", "unverified: true", func(m *meeting) {
			m.config.RootCAs, m.config.ClientCAs = x509.NewCertPool(), x509.NewCertPool()
		}},
		{"an authority without a port", "connected", func(m *meeting) { m.authority = "localhost" }},
		{"an authority beside a ServerName", "connected", func(m *meeting) { m.config.ServerName = "wrong.test" }},
		{"a wrong authority", "unverified: true", func(m *meeting) { m.authority, m.clientOnly = "wrong.test:443", true }},
		{"an address as the authority", "connected", func(m *meeting) { m.authority = "[::1]:443" }},
		{"a context that has ended", "canceled: true", func(m *meeting) {
			ctx, cancel := context.WithCancel(m.ctx)
			cancel()
			m.ctx, m.clientOnly = ctx, true
		}},
		{"a SPIFFE ID", "ID: spiffe://a/b", peerNamed("spiffe://a/b")},
		{"a SPIFFE ID with an empty user", "ID: spiffe://@a/b", peerNamed("spiffe://@a/b")},
		{"a SPIFFE ID with a user", "ID: <nil>", peerNamed("spiffe://user@a/b")},
		{"a SPIFFE ID without a path", "ID: <nil>", peerNamed("spiffe://a")},
		{"a SPIFFE ID that is too long", "ID: <nil>", peerNamed("spiffe://a/" + strings.Repeat("b", 2048))},
		{"a SPIFFE ID beside another URI", "ID: <nil>", peerNamed("spiffe://a/b", "https://a/b")},
	} {
		t.Run(c.name, func(t *testing.T) { compare(t, c.want, c.change) })
	}
}

// On Go 1.26, GODEBUG can lower crypto/tls's default, which must not lower ours.
func TestTLS11IsRefused(t *testing.T) {
	if version.Compare(runtime.Version(), "go1.27") < 0 {
		t.Setenv("GODEBUG", "tls10server=1")
	}
	compare(t, "failed", func(m *meeting) {
		m.peer.MinVersion, m.peer.MaxVersion, m.config.CipherSuites = tls.VersionTLS11, tls.VersionTLS11, []uint16{cbc}
	})
}

// gRPC's own client fails here, on the MinVersion that it has set itself.
func TestEncryptedClientHello(t *testing.T) {
	key := Must(ecdh.X25519().GenerateKey(rand.Reader))
	// An ECHConfig of RFC 9849, Section 4, for X25519, HKDF-SHA256 and AES-128-GCM.
	contents := "\x01\x00\x20\x00\x20" + string(key.PublicKey().Bytes()) + "\x00\x04\x00\x01\x00\x01\x20\x06a.test\x00\x00"
	ech := append([]byte{0xfe, 0x0d, 0, byte(len(contents))}, contents...)
	client, server := configs(sig.ECDSAP256())
	client.EncryptedClientHelloConfigList = append([]byte{0, byte(len(ech))}, ech...)
	server.EncryptedClientHelloKeys = []tls.EncryptedClientHelloKey{{Config: ech, PrivateKey: key.Bytes()}}
	server.NextProtos = []string{"h2"}
	m := &meeting{isClient: true, config: client, peer: server, authority: "localhost:443", ctx: t.Context()}
	if got := m.outcome(ours); !strings.HasPrefix(got, "connected") {
		t.Error(got)
	}
}

// gRPC reads its switch when the program starts, so the test starts itself again.
func TestPeerWithoutALPN(t *testing.T) {
	const name = "GRPC_ENFORCE_ALPN_ENABLED"
	noALPN := func(m *meeting) { m.peer.NextProtos = nil }
	if os.Getenv(name) == "false" {
		compare(t, "connected", noALPN)
		return
	}
	compare(t, "failed", noALPN)
	t.Setenv(name, "false")
	if output, err := exec.Command(Must(os.Executable()), "-test.run=^"+t.Name()+"$").CombinedOutput(); err != nil {
		t.Errorf("with %s=false: %v\n%s", name, err, output)
	}
}

func TestInfoIsAsUnderGRPC(t *testing.T) {
	describe := func(newTLS newCreds) string {
		config := &tls.Config{ServerName: "first"}
		creds := newTLS(config)
		clone := creds.Clone()
		//lint:ignore SA1019 The interface still has it.
		err := clone.OverrideServerName("second")
		return fmt.Sprint(newTLS(nil).Info(), creds.Info(), clone.Info(), config.ServerName, config.CipherSuites, err)
	}
	if got, want := describe(ours), describe(credentials.NewTLS); got != want {
		t.Errorf("ours: %s\nstock: %s", got, want)
	}
}
