// Barequic is the least that a tunnel over quic-go and crypto/tls can do, for the benchmarks to compare ours with.
//
//	barequic server|client FOLDER-OF-CERTIFICATES ADDRESS-TO-DIAL
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/internal/testing/must"
)

func main() {
	role, dir, to, ctx := os.Args[1], os.Args[2], os.Args[3], context.Background()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must.Must(os.ReadFile(filepath.Join(dir, "root.pem"))))
	config := &tls.Config{
		Certificates: []tls.Certificate{must.Must(tls.LoadX509KeyPair(filepath.Join(dir, role+".pem"), filepath.Join(dir, role+".key")))},
		RootCAs:      roots, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert, NextProtos: []string{"bare"},
		ClientSessionCache: tls.NewLRUClientSessionCache(1),
	}
	alive := &quic.Config{KeepAlivePeriod: 15 * time.Second}
	if role == "server" {
		listener := must.Must(quic.ListenAddr("127.0.0.1:0", config, alive))
		for fmt.Println("listening on", listener.Addr()); ; {
			conn := must.Must(listener.Accept(ctx))
			go func() { join(must.Must(net.Dial("tcp", to)), must.Must(conn.AcceptStream(ctx))) }()
		}
	}
	listener := must.Must(net.Listen("tcp", "127.0.0.1:0"))
	for fmt.Println("listening on", listener.Addr()); ; {
		plain := must.Must(listener.Accept())
		go func() {
			conn := must.Must(quic.DialAddr(ctx, to, config, alive))
			join(plain, must.Must(conn.OpenStream()))
			conn.CloseWithError(0, "")
		}()
	}
}

func join(plain net.Conn, stream *quic.Stream) {
	defer plain.Close()
	go func() {
		io.Copy(stream, plain)
		stream.Close()
	}()
	io.Copy(plain, stream)
	plain.(*net.TCPConn).CloseWrite()
	<-stream.Context().Done()
}
