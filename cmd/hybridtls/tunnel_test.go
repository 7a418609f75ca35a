package main

import (
	"crypto/tls"
	"io"
	"net"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/tlsext"
)

func TestTunnelThatIsCutShortDoesNotLookComplete(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	_, serverFlags, clientFlags := newPKI(t, "falcon512")
	for _, victim := range []string{"far", "near"} {
		backend := orPanic(net.Listen("tcp", "127.0.0.1:0"))
		defer backend.Close()
		far, farAddr := listen(t, append(serverFlags, "--forward", backend.Addr().String(), "--drain", "1ms")...)
		near, nearAddr := listen(t, append(clientFlags, farAddr)...)
		local := orPanic(net.Dial("tcp", nearAddr))
		ends := []net.Conn{local, orPanic(backend.Accept())}
		for i, end := range ends {
			defer end.Close()
			end.SetDeadline(time.Now().Add(time.Minute))
			io.WriteString(ends[1-i], "x")
			orPanic(end.Read(make([]byte, 1)))
		}
		if victim == "far" {
			far.Process.Signal(syscall.SIGTERM)
		} else {
			near.Process.Kill()
		}
		for _, end := range ends {
			if _, err := io.ReadAll(end); err == nil || !strings.Contains(err.Error(), "reset") {
				t.Errorf("without the %s end, a read gives %v", victim, err)
			}
		}
	}
}

func TestHalfCloseOutlastsASlowReader(t *testing.T) {
	h := orPanic(pki.NewHierarchy(pki.HierarchyOptions{}))
	listener := orPanic(tlsext.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{h.Server}}))
	defer listener.Close()
	client := tlsext.Client(orPanic(net.Dial("tcp", listener.Addr().String())), &tls.Config{RootCAs: h.Roots, ServerName: "localhost"})
	defer client.Close()
	server := orPanic(listener.Accept())
	defer server.Close()
	go io.WriteString(client, "all of it")
	server.SetDeadline(time.Now().Add(time.Minute))
	orPanic(io.ReadFull(server, make([]byte, len("all of it"))))

	closeWrite(stalled{client})
	_, err := io.ReadAll(server)
	expect(t, "the reader's error", err, nil)
}

// A stalled connection fails to send close_notify, as it does behind a full buffer.
type stalled struct{ *tlsext.Conn }

func (stalled) CloseWrite() error { return syscall.ETIMEDOUT }
