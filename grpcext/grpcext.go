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
	"slices"
	"sync"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/hybridtls/hybridtls/tlsext"
)

// NewTLS is credentials.NewTLS with options. gRPC makes the connection, so as
// with tlsext.Client the server must have TLS 1.3, unless MaxVersion is lower.
func NewTLS(config *tls.Config, opts ...tlsext.Option) credentials.TransportCredentials {
	return &creds{config: withHTTP2(config), options: opts, byName: new(sync.Map)}
}

// withHTTP2 returns a copy of config that offers h2, and so does any that it chooses.
func withHTTP2(config *tls.Config) *tls.Config {
	config = cmp.Or(config.Clone(), new(tls.Config))
	if !slices.Contains(config.NextProtos, "h2") {
		config.NextProtos = append(slices.Clip(config.NextProtos), "h2")
	}
	if choose := config.GetConfigForClient; choose != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen == nil || err != nil {
				return nil, err
			}
			return withHTTP2(chosen), nil
		}
	}
	return config
}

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
	if err == nil && state.NegotiatedProtocol == "" {
		err = errors.New("grpcext: the peer did not negotiate HTTP/2 through ALPN")
	}
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	return conn, credentials.TLSInfo{
		State:          state,
		CommonAuthInfo: credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity},
		SPIFFEID:       spiffeID(&state),
	}, nil
}

// spiffeID returns the peer's only URI if that is a SPIFFE ID, and otherwise nil.
func spiffeID(state *tls.ConnectionState) *url.URL {
	if len(state.PeerCertificates) == 0 || len(state.PeerCertificates[0].URIs) != 1 {
		return nil
	}
	id := state.PeerCertificates[0].URIs[0]
	if id.Scheme != "spiffe" || id.User != nil || id.Host == "" || len(id.Host) > 255 || id.Path == "" || len(id.String()) > 2048 {
		return nil
	}
	return id
}

func (c *creds) Info() credentials.ProtocolInfo {
	//lint:ignore SA1019 gRPC still takes its default authority from ServerName.
	return credentials.ProtocolInfo{SecurityProtocol: "tls", ServerName: c.config.ServerName}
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
