package quicext_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/tlsext"
)

// TestHooked runs the tests of this package again in a hooked build.
func TestHooked(t *testing.T) {
	const marker = "HYBRIDTLS_WANT_HOOK"
	if os.Getenv(marker) != "" {
		WantEqual(t, "hooked", quicext.Hooked(), true)
		return
	}
	if testing.Short() || quicext.Hooked() {
		t.Skip("builds everything again")
	}
	cmd := exec.Command("go", "tool", "hybridgo", "test", "-vet=off", "-count=1", "-v", ".")
	cmd.Env = append(os.Environ(), marker+"=1")
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: TestOneRoundTrip") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func needHook(t testing.TB) {
	if !quicext.Hooked() {
		t.Skip("runs under TestHooked")
	}
}

const patience = 30 * time.Second

var ecdsaPKI, falconPKI = testpki.ECDSA, testpki.Falcon

// bestPKI is Falcon where the build can use it.
func bestPKI() *pki.Hierarchy {
	if quicext.Hooked() {
		return falconPKI()
	}
	return ecdsaPKI()
}

func configs(h *pki.Hierarchy) (client, server *tls.Config) {
	return &tls.Config{RootCAs: h.Roots, ServerName: "localhost", NextProtos: []string{"test"}},
		&tls.Config{Certificates: []tls.Certificate{h.Server}, ClientCAs: h.Roots, NextProtos: []string{"test"}}
}

func ext(config *tls.Config, opts ...tlsext.Option) *tls.Config {
	return Must(quicext.Config(config, opts...))
}

func socket(t testing.TB) *quic.Transport {
	conn := Must(net.ListenPacket("udp", "127.0.0.1:0"))
	transport := &quic.Transport{Conn: conn}
	t.Cleanup(func() { transport.Close(); conn.Close() })
	return transport
}

// echo serves on transport until that is closed, and returns the connections.
func echo(transport *quic.Transport, config *tls.Config, options *quic.Config) <-chan *quic.Conn {
	listener, accepted := Must(transport.ListenEarly(config, options)), make(chan *quic.Conn, 16)
	go func() {
		for {
			conn, err := listener.Accept(context.Background())
			if err != nil {
				return
			}
			accepted <- conn
			go func() {
				for stream, err := conn.AcceptStream(conn.Context()); err == nil; stream, err = conn.AcceptStream(conn.Context()) {
					io.Copy(stream, stream)
					stream.Close()
				}
			}()
		}
	}()
	return accepted
}

func ping(conn *quic.Conn) error {
	stream, err := conn.OpenStream()
	if err != nil {
		return err
	}
	stream.SetDeadline(time.Now().Add(patience))
	io.WriteString(stream, "ping")
	stream.Close()
	reply, err := io.ReadAll(stream)
	if err == nil && string(reply) != "ping" {
		return errors.New("wrong echo")
	}
	return err
}

// try connects over loopback and passes a message each way.
func try(t testing.TB, client, server *tls.Config) (c, s *quic.Conn, err error) {
	listening := socket(t)
	accepted := echo(listening, server, nil)
	if c, err = socket(t).Dial(t.Context(), listening.Conn.LocalAddr(), client, nil); err != nil {
		return nil, nil, err
	}
	if err := ping(c); err != nil {
		return nil, nil, err
	}
	s = <-accepted
	<-s.HandshakeComplete()
	return c, s, nil
}

func connect(t testing.TB, client, server *tls.Config) (c, s *quic.Conn) {
	t.Helper()
	c, s, err := try(t, client, server)
	if err != nil {
		t.Fatal(err)
	}
	return c, s
}

// serveHTTP3 returns the URL of a server that passes each request to seen.
func serveHTTP3(t testing.TB, config *tls.Config, edit func(*http3.Server)) (url string, seen <-chan *http.Request) {
	requests := make(chan *http.Request, 16)
	server := &http3.Server{TLSConfig: config, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r
		io.WriteString(w, "hello")
	})}
	if edit != nil {
		edit(server)
	}
	conn := Must(net.ListenPacket("udp", "127.0.0.1:0"))
	go server.Serve(conn)
	t.Cleanup(func() { server.Close(); conn.Close() })
	return "https://" + conn.LocalAddr().String(), requests
}

// A signalCache tells when a session has arrived.
type signalCache struct {
	tls.ClientSessionCache
	stored chan struct{}
}

func newCache() *signalCache {
	return &signalCache{tls.NewLRUClientSessionCache(4), make(chan struct{}, 16)}
}

func (c *signalCache) Put(key string, session *tls.ClientSessionState) {
	if c.ClientSessionCache.Put(key, session); session != nil {
		c.stored <- struct{}{}
	}
}

func (c *signalCache) wait(t testing.TB) {
	t.Helper()
	select {
	case <-c.stored:
	case <-time.After(patience):
		t.Fatal("no ticket came")
	}
}
