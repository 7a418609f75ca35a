package grpcext_test

import (
	"context"
	"fmt"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"

	"github.com/hybridtls/hybridtls/grpcext"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/tlsext"
)

// Mutual TLS that is post-quantum throughout. docs/importing.md quotes this.
func ExampleNewTLS() {
	clientConfig, serverConfig := configs(nil)
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	target := listener.Addr().String()
	opts := []tlsext.Option{tlsext.WithPolicy(tlsext.RequireAll)}

	server := grpc.NewServer(grpc.Creds(grpcext.NewTLS(serverConfig, opts...))) // was credentials.NewTLS
	conn, err := grpc.NewClient(target, grpc.WithTransportCredentials(grpcext.NewTLS(clientConfig, opts...)))

	defer Must(conn, err).Close()
	healthpb.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener)
	defer server.Stop()

	var p peer.Peer
	Must(healthpb.NewHealthClient(conn).Check(context.Background(), new(healthpb.HealthCheckRequest), grpc.Peer(&p)))
	r, _ := grpcext.Report(&p)
	fmt.Println(r.Group, r.Signature, r.ClientSignature)
	// Output: X25519MLKEM768 falcon512 falcon512
}
