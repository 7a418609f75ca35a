// Grpchealth serves gRPC's health service with mutual TLS, or calls it.
//
//	grpchealth server|client ADDRESS
//
// It reads roots.pem, and the .pem and .key files of its role, from the current directory.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
)

func main() {
	role, addr := os.Args[1], os.Args[2]
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile("roots.pem")))
	creds := credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(role+".pem", role+".key"))},
		RootCAs:      roots,
		ClientCAs:    roots,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	})
	if role == "server" {
		server := grpc.NewServer(grpc.Creds(creds))
		healthpb.RegisterHealthServer(server, health.NewServer())
		listener := must(net.Listen("tcp", addr))
		fmt.Println("listening on", listener.Addr())
		log.Fatal(server.Serve(listener))
	}
	conn := must(grpc.NewClient(addr, grpc.WithTransportCredentials(creds)))
	defer conn.Close()
	answer := must(healthpb.NewHealthClient(conn).Check(context.Background(), &healthpb.HealthCheckRequest{}))
	fmt.Println("the server is", answer.Status)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
