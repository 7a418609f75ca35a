package grpcext_test

import (
	"context"
	"crypto/tls"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"

	"github.com/hybridtls/hybridtls/grpcext"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

const clientID = "spiffe://example.test/client"

func configs(scheme sig.Scheme) (client, server *tls.Config) {
	h := Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: scheme, ClientName: clientID}))
	return &tls.Config{RootCAs: h.Roots, Certificates: []tls.Certificate{h.Client}},
		&tls.Config{ClientCAs: h.Roots, Certificates: []tls.Certificate{h.Server}, ClientAuth: tls.RequireAndVerifyClientCert}
}

// call makes one RPC, and returns the peer that each side saw.
func call(t *testing.T, clientCreds, serverCreds credentials.TransportCredentials) (ofClient, ofServer *peer.Peer, err error) {
	seen := make(chan *peer.Peer, 1)
	server := grpc.NewServer(grpc.Creds(serverCreds), grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		p, _ := peer.FromContext(ctx)
		seen <- p
		return next(ctx, request)
	}))
	healthpb.RegisterHealthServer(server, health.NewServer())
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	go server.Serve(listener)
	defer server.Stop()

	conn := Must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(clientCreds)))
	defer conn.Close()
	ofClient = new(peer.Peer)
	if _, err := healthpb.NewHealthClient(conn).Check(t.Context(), new(healthpb.HealthCheckRequest), grpc.Peer(ofClient)); err != nil {
		return nil, nil, err
	}
	return ofClient, <-seen, nil
}

func TestMutualFalcon(t *testing.T) {
	client, server := configs(nil)
	client.ServerName = "localhost"
	outer := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return server, nil }}
	require := tlsext.WithPolicy(tlsext.RequireAll)
	ofClient, ofServer, err := call(t, grpcext.NewTLS(client, require), grpcext.NewTLS(outer, require))
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range []*peer.Peer{ofClient, ofServer} {
		if r, ok := grpcext.Report(p); !ok || !r.PostQuantumAuthentication || r.ALPN != "h2" || r.ServerName != "localhost" {
			t.Errorf("report is %+v", r)
		}
	}
	if info := ofServer.AuthInfo.(credentials.TLSInfo); len(info.State.VerifiedChains) != 1 || info.SPIFFEID.String() != clientID {
		t.Errorf("the server saw %+v", info)
	}
	if client.NextProtos != nil || server.NextProtos != nil {
		t.Error("a config has changed")
	}
}

func TestStockPeers(t *testing.T) {
	client, server := configs(sig.ECDSAP256())
	ofClient, ofServer, err := call(t, grpcext.NewTLS(client), credentials.NewTLS(server))
	ours, _ := grpcext.Report(ofClient)
	if _, theirs := grpcext.Report(ofServer); err != nil || !ours.PostQuantumKeyExchange || theirs {
		t.Errorf("with a stock server: %v, %+v", err, ours)
	}
	if _, _, err := call(t, credentials.NewTLS(client), grpcext.NewTLS(server)); err != nil {
		t.Errorf("with a stock client: %v", err)
	}

	server.CurvePreferences = []tls.CurveID{tls.X25519}
	_, _, err = call(t, grpcext.NewTLS(client, tlsext.WithPolicy(tlsext.RequireKeyExchange)), credentials.NewTLS(server))
	WantError(t, err, "policy requires")
}
