// Package grpcext has gRPC transport credentials that run on tlsext.
//
//	grpc.NewServer(grpc.Creds(grpcext.NewTLS(config)))
//	grpc.NewClient(target, grpc.WithTransportCredentials(grpcext.NewTLS(config)))
//
// A peer's AuthInfo is a credentials.TLSInfo, as with credentials.NewTLS.
package grpcext

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/hybridtls/hybridtls/tlsext"
)

// NewTLS is credentials.NewTLS with options. gRPC makes the connection, so as
// with tlsext.Client the server must have TLS 1.3, unless MaxVersion is lower.
func NewTLS(config *tls.Config, opts ...tlsext.Option) credentials.TransportCredentials {
	return &creds{config: forHTTP2(config), options: opts, byName: new(sync.Map)}
}

// forHTTP2 returns a copy of config that offers h2, and whose defaults meet RFC 9113,
// Section 9.2. The same goes for any config that it chooses.
func forHTTP2(config *tls.Config) *tls.Config {
	config = cmp.Or(config.Clone(), new(tls.Config))
	if !slices.Contains(config.NextProtos, "h2") {
		config.NextProtos = append(slices.Clip(config.NextProtos), "h2")
	}
	onlyTLS13 := config.EncryptedClientHelloConfigList != nil // which makes a lower MinVersion an error
	if config.MinVersion == 0 && !onlyTLS13 && cmp.Or(config.MaxVersion, tls.VersionTLS13) >= tls.VersionTLS12 {
		config.MinVersion = tls.VersionTLS12
	}
	if config.CipherSuites == nil {
		config.CipherSuites = permittedSuites()
	}
	if choose := config.GetConfigForClient; choose != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen == nil || err != nil {
				return nil, err
			}
			return forHTTP2(chosen), nil
		}
	}
	return config
}

// permittedSuites returns the secure suites that HTTP/2 allows: those with an
// ephemeral key exchange and an AEAD (RFC 9113, Appendix A).
func permittedSuites() (ids []uint16) {
	for _, suite := range tls.CipherSuites() {
		if !strings.HasPrefix(suite.Name, "TLS_RSA_") && !strings.Contains(suite.Name, "_CBC_") {
			ids = append(ids, suite.ID)
		}
	}
	return ids
}

// needsALPN is off only under gRPC's own switch for peers that lack ALPN.
var needsALPN = !strings.EqualFold(os.Getenv("GRPC_ENFORCE_ALPN_ENABLED"), "false")

type creds struct {
	config  *tls.Config
	options []tlsext.Option
	byName  *sync.Map // a client's config for each server name, since a config remembers its servers
}

func (c *creds) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	host, _, err := net.SplitHostPort(authority)
	if err != nil {
		host = authority
	}
	named := c.config.Clone()
	named.ServerName = host // gRPC has already taken the config's name as the authority, if it has one
	config, _ := c.byName.LoadOrStore(host, named)
	return handshake(ctx, tlsext.Client(raw, config.(*tls.Config), c.options...))
}

func (c *creds) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return handshake(context.Background(), tlsext.Server(raw, c.config, c.options...))
}

func handshake(ctx context.Context, conn *tlsext.Conn) (net.Conn, credentials.AuthInfo, error) {
	err := conn.HandshakeContext(ctx)
	state := conn.ConnectionState()
	if err == nil && state.NegotiatedProtocol == "" && needsALPN {
		err = errors.New("grpcext: the peer did not negotiate HTTP/2 through ALPN")
	}
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	return withSocket(conn), credentials.TLSInfo{
		State:          state,
		CommonAuthInfo: credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity},
		SPIFFEID:       spiffeID(&state),
	}, nil
}

// withSocket makes conn a syscall.Conn if the connection under it is one. That
// is how channelz reads a socket's options.
func withSocket(conn *tlsext.Conn) net.Conn {
	if socket, ok := conn.NetConn().(syscall.Conn); ok {
		return &socketConn{conn, socket}
	}
	return conn
}

type socketConn struct {
	*tlsext.Conn
	socket syscall.Conn
}

func (c *socketConn) SyscallConn() (syscall.RawConn, error) { return c.socket.SyscallConn() }

// spiffeID returns the peer's only URI if that is a SPIFFE ID, and otherwise nil.
func spiffeID(state *tls.ConnectionState) *url.URL {
	if len(state.PeerCertificates) == 0 || len(state.PeerCertificates[0].URIs) != 1 {
		return nil
	}
	id := state.PeerCertificates[0].URIs[0]
	if id.Scheme != "spiffe" || id.User.Username() != "" || id.Host == "" || len(id.Host) > 255 || id.Path == "" || len(id.String()) > 2048 {
		return nil
	}
	return id
}

func (c *creds) Info() credentials.ProtocolInfo {
	// The version is a constant in gRPC too. A connection's own is in its TLSInfo.
	//lint:ignore SA1019 gRPC still takes its default authority from ServerName.
	return credentials.ProtocolInfo{SecurityProtocol: "tls", SecurityVersion: "1.2", ServerName: c.config.ServerName}
}

func (c *creds) Clone() credentials.TransportCredentials {
	clone := *c
	return &clone
}

func (c *creds) OverrideServerName(name string) error {
	c.config = c.config.Clone()
	c.config.ServerName = name
	return nil
}

// Report returns the report of a peer's connection, or false if that did not
// come through this package. A handler gets its peer from peer.FromContext, and
// a client from the grpc.Peer call option.
func Report(p *peer.Peer) (tlsext.Report, bool) {
	if p == nil {
		return tlsext.Report{}, false
	}
	info, _ := p.AuthInfo.(credentials.TLSInfo)
	return tlsext.ReportOf(&info.State)
}
