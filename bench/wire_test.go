package bench

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// The same two programs talk over the kernel's TCP, through a relay that counts.
func TestTCPBytesMatchTheWire(t *testing.T) {
	cert := Must(GenerateCertificate(sig.Ed25519())) // whose signatures have one size
	for _, mode := range []Mode{Full, Mutual} {
		s := &setup{Case: Case{Transport: TCP, Mode: mode}, group: mlkem, cert: padded(cert, 20_000)}
		Succeed(s.configure())
		listener := Must(net.Listen("tcp", "127.0.0.1:0"))
		defer listener.Close()
		near, far := net.Pipe()
		var sent, received int64
		var running sync.WaitGroup
		running.Go(func() {
			conn := Must(listener.Accept())
			defer conn.Close()
			running.Go(func() { received, _ = io.Copy(conn, near) })
			sent, _ = io.Copy(near, conn)
		})
		running.Go(func() {
			defer far.Close()
			if err := tlsext.Server(far, s.server, s.serverOptions...).Handshake(); err != nil {
				t.Error(err)
			}
		})
		conn := Must(net.Dial("tcp", listener.Addr().String()))
		if err := tlsext.Client(conn, s.client, s.clientOptions...).Handshake(); err != nil {
			t.Error(err)
		}
		conn.Close()
		running.Wait()

		// A stall on a busy machine makes TCP retransmit, which a row counts and a relay cannot see.
		plan := Plan{Transports: []Transport{TCP}, Modes: []Mode{mode}, Certificates: []*Certificate{s.cert}, Networks: []Network{{RTT: 100 * ms}}}
		row := rows(t, plan)[0]
		for try := 0; try < 5 && int64(row.BytesSent+row.BytesReceived) > sent+received; try++ {
			row = rows(t, plan)[0]
		}
		if int64(row.BytesSent) != sent || int64(row.BytesReceived) != received {
			t.Errorf("%s: the row has %d and %d bytes, the wire %d and %d", mode, row.BytesSent, row.BytesReceived, sent, received)
		}
	}
}

// A meteredSocket counts a server's datagrams of the handshake, which have a long header.
type meteredSocket struct {
	net.PacketConn
	mu      sync.Mutex
	in, out int
}

func (m *meteredSocket) add(total *int, datagram []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(datagram) > 0 && datagram[0] >= 0x80 {
		*total += len(datagram)
	}
}

func (m *meteredSocket) ReadFrom(p []byte) (int, net.Addr, error) {
	n, addr, err := m.PacketConn.ReadFrom(p)
	m.add(&m.in, p[:n])
	return n, addr, err
}

func (m *meteredSocket) WriteTo(p []byte, addr net.Addr) (int, error) {
	m.add(&m.out, p)
	return m.PacketConn.WriteTo(p, addr)
}

// serve runs stock HTTPS and HTTP/3 servers on loopback, and returns their addresses.
func serve(t *testing.T, c *Certificate, auth tls.ClientAuthType) (map[Transport]string, *meteredSocket) {
	config := &tls.Config{Certificates: []tls.Certificate{c.server}, ClientAuth: auth, ClientCAs: c.roots}
	listener := Must(tls.Listen("tcp", "127.0.0.1:0", config))
	socket := &meteredSocket{PacketConn: Must(net.ListenPacket("udp", "127.0.0.1:0"))}
	h1 := &http.Server{Handler: http.NotFoundHandler()}
	h3 := &http3.Server{Handler: http.NotFoundHandler(), TLSConfig: config, QUICConfig: new(quic.Config)}
	go h1.Serve(listener)
	go h3.Serve(socket)
	t.Cleanup(func() {
		h1.Close()
		h3.Close()
		socket.Close()
	})
	return map[Transport]string{TCP: listener.Addr().String(), QUIC: socket.LocalAddr().String()}, socket
}

// On loopback a short stall makes QUIC retransmit, and the copies may outlast
// the client. A wrong count is wrong every time, so a few tries are allowed.
func TestQUICBytesMatchTheWire(t *testing.T) {
	c := ecdsaCert()
	emulated := batch{setup: localSetup(t, QUIC, c)}.reference(t.Context(), defaultMTU).bytes
	for range 10 {
		addrs, socket := serve(t, c, tls.NoClientCert)
		row := rows(t, Plan{Transports: []Transport{QUIC}, Handshakes: 1, Remote: &Remote{Addr: addrs[QUIC], ServerName: c.host, Roots: c.roots}})[0]
		socket.mu.Lock()
		wire := [2]int{socket.in, socket.out}
		socket.mu.Unlock()

		// Two handshakes differ in their signatures, parameters and acknowledgements.
		near := func(side int) bool { return max(emulated[side]-wire[side], wire[side]-emulated[side]) < 250 }
		if [2]int{row.BytesSent, row.BytesReceived} == wire && near(0) && near(1) {
			return
		}
		t.Logf("the server's socket has %v bytes, its row %d and %d, the emulated link %v", wire, row.BytesSent, row.BytesReceived, emulated)
	}
	t.Error("the counts never agreed")
}

func TestRemote(t *testing.T) {
	t.Parallel()
	c := ecdsaCert()
	addrs, _ := serve(t, c, tls.VerifyClientCertIfGiven)
	stranger := Must(GenerateCertificate(sig.ECDSAP256()))
	for transport, trips := range map[Transport]int{TCP: 2, QUIC: 1} {
		remote := Remote{Addr: addrs[transport], ServerName: c.host, Roots: c.roots, Client: &c.client}
		plan := Plan{Transports: []Transport{transport}, Modes: []Mode{Full, Resumed, Mutual}, Remote: &remote}
		for _, r := range rows(t, plan) {
			if r.Failures > 0 || r.RoundTrips != trips || r.FirstByte == nil || !strings.HasPrefix(r.Certificate, "ecdsa") || r.Network != nil {
				t.Errorf("%+v", r)
			}
		}
		// The client is done before the server has judged it.
		plan.Modes, remote.Client = []Mode{Mutual}, &stranger.client
		if r := rows(t, plan)[0]; r.Failures != r.Handshakes {
			t.Errorf("with a client certificate from another CA: %+v", r)
		}
	}
}
