// This program serves itself with quic-go and with x/net/quic, and prints what each client meets.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	quicgo "github.com/quic-go/quic-go"
	xquic "golang.org/x/net/quic"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func viaQUICGo(ctx context.Context, client, server *tls.Config) ([]byte, error) {
	listener := must(quicgo.ListenAddr("127.0.0.1:0", server, nil))
	go func() {
		if conn, err := listener.Accept(ctx); err == nil {
			stream := must(conn.OpenUniStream())
			io.WriteString(stream, "served")
			stream.Close()
		}
	}()
	conn, err := quicgo.DialAddr(ctx, listener.Addr().String(), client, nil)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(must(conn.AcceptUniStream(ctx)))
}

func viaXNet(ctx context.Context, client, server *tls.Config) ([]byte, error) {
	listener := must(xquic.Listen("udp", "127.0.0.1:0", &xquic.Config{TLSConfig: server}))
	go func() {
		if conn, err := listener.Accept(ctx); err == nil {
			stream := must(conn.NewSendOnlyStream(ctx))
			io.WriteString(stream, "served")
			stream.CloseWrite()
		}
	}()
	conn, err := must(xquic.Listen("udp", "127.0.0.1:0", nil)).Dial(ctx, "udp", listener.LocalAddr().String(), &xquic.Config{TLSConfig: client})
	if err != nil {
		return nil, err
	}
	return io.ReadAll(must(conn.AcceptStream(ctx)))
}

func main() {
	pair := must(tls.LoadX509KeyPair(os.Args[1], os.Args[1]))
	server := &tls.Config{MinVersion: tls.VersionTLS13, NextProtos: []string{"test"}}
	server.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if hello.ServerName != "localhost" {
			return nil, errors.New("unknown host")
		}
		return &pair, nil
	}
	for _, via := range []func(context.Context, *tls.Config, *tls.Config) ([]byte, error){viaQUICGo, viaXNet} {
		cache := tls.NewLRUClientSessionCache(1)
		for _, client := range []*tls.Config{
			{ServerName: "localhost"},
			{ServerName: "localhost", ClientSessionCache: cache},
			{ServerName: "localhost", ClientSessionCache: cache},
			{ServerName: "unknown"},
		} {
			client.MinVersion, client.NextProtos, client.InsecureSkipVerify = tls.VersionTLS13, server.NextProtos, true
			ctx, cancel := context.WithTimeout(context.Background(), 4*time.Second) // before either library gives up
			switch answer, err := via(ctx, client, server); {
			case ctx.Err() != nil:
				fmt.Print("ignored ")
			case err != nil:
				fmt.Print("refused ")
			default:
				fmt.Printf("%s ", answer)
			}
			cancel()
		}
	}
}
