package tunnel

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/daemon"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/reload"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
)

const patience = time.Minute

func TestMain(m *testing.M) {
	os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")
	m.Run()
}

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux's view of a socket")
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// together runs subtests at once. They mostly sleep, and t.Parallel would allow only one for each core.
func together[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	var running sync.WaitGroup
	for name, value := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, value) }) })
	}
	running.Wait()
}

func eachTransport(t *testing.T, test func(t *testing.T, overQUIC bool)) {
	together(t, map[string]bool{"tcp": false, "quic": true}, test)
}

// A node is a service with its log and its files.
type node struct {
	Service
	t     *testing.T
	addr  net.Addr
	chain tls.Certificate
	trust string

	mu     sync.Mutex
	logged bytes.Buffer
}

func (n *node) Write(p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.logged.Write(p)
}

func (n *node) output() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.logged.String()
}

func (n *node) await(pattern string) {
	n.t.Helper()
	re := regexp.MustCompile(pattern)
	eventually(n.t, pattern, func() bool { return re.MatchString(n.output()) })
}

func (n *node) awaitEmpty() {
	n.t.Helper()
	eventually(n.t, "the last connection to close", func() bool { return n.Open() == 0 })
}

func (n *node) writeTrust(ca *tls.Certificate, crls ...*x509.RevocationList) {
	PutFile(n.trust, append(pki.EncodeCertificates(ca.Leaf.Raw), format.EncodeCRLs(crls...)...))
}

// setChain bypasses the loader, which would tidy up some of the chains that tests need.
func (n *node) setChain(chain tls.Certificate) {
	n.chain = chain
	PutFile(n.trust+".own", chain.Certificate[0])
}

// status starts the status server, and returns a function that fetches its pages.
func (n *node) status() func(path string) (int, string) {
	listener := Loopback(n.t)
	n.ServeStatus(listener)
	return func(path string) (int, string) {
		response := Must(http.Get("http://" + listener.Addr().String() + path))
		defer response.Body.Close()
		return response.StatusCode, string(Must(io.ReadAll(response.Body)))
	}
}

// A rig is a backend behind the far end of a tunnel. Its fields may be set before start.
type rig struct {
	t       *testing.T
	quic    bool
	limits  daemon.Limits
	allow   []string
	proxy   bool
	bareFIN bool
	ca      *tls.Certificate
	crls    []*x509.RevocationList
	server  tls.Certificate
	backend net.Listener
	far     *node
	udp     net.PacketConn
	pairing sync.Mutex
}

func newRig(t *testing.T, overQUIC bool) *rig {
	r := &rig{t: t, quic: overQUIC, ca: testpki.CA("root", sig.ECDSAP256(), nil), backend: Loopback(t), limits: daemon.Limits{Handshake: patience}}
	r.server = r.leaf("localhost", func(c *x509.Certificate) { c.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)} })
	return r
}

func (r *rig) leaf(name string, edits ...func(*x509.Certificate)) tls.Certificate {
	return testpki.Leaf(name, sig.ECDSAP256(), r.ca, edits...)
}

func (r *rig) newNode(chain tls.Certificate, source *daemon.Source, limits daemon.Limits) *node {
	n := &node{t: r.t, trust: filepath.Join(r.t.TempDir(), "trust.pem")}
	n.writeTrust(r.ca, r.crls...)
	source.QUIC, source.RootFiles = r.quic, []string{n.trust}
	n.setChain(chain)
	source.Pairs = []reload.Pair{{Name: "own.pem", Files: []string{n.trust + ".own"}, Load: func() (tls.Certificate, error) { return n.chain, nil }}}
	source.Warn = func(err error) { fmt.Fprintln(n, err) }
	n.Service.Service = Must(daemon.NewService(source, limits, daemon.NewLogger(n, false)))
	r.t.Cleanup(func() {
		n.Drain(0)
		if r.t.Failed() && testing.Verbose() {
			r.t.Logf("a log:\n%s", n.output())
		}
	})
	return n
}

func (r *rig) listen(addr string) (tcp net.Listener) {
	r.far = r.newNode(r.server, &daemon.Source{Template: new(tls.Config), Allow: Must(judge.ParseNames(r.allow))}, r.limits)
	tcp, udp, err := Address{"tcp", addr}.ListenWithUDP()
	if err != nil {
		r.t.Fatal(err)
	}
	r.far.addr, r.udp = tcp.Addr(), udp
	return tcp
}

func (r *rig) start() *rig { return r.startAt("127.0.0.1:0") }

func (r *rig) startAt(addr string) *rig {
	tcp := r.listen(addr)
	backend := Backend{Address: Address{r.backend.Addr().Network(), r.backend.Addr().String()}, ProxyProtocol: r.proxy, AllowBareFIN: r.bareFIN}
	if err := r.far.Forward(tcp, r.udp, backend); err != nil {
		r.t.Fatal(err)
	}
	return r
}

func (r *rig) dialer() Dialer {
	return Dialer{Addr: r.far.addr.String(), QUIC: r.quic, Timeout: patience}
}

func (r *rig) clientConfig(chain tls.Certificate) *tls.Config {
	return &tls.Config{RootCAs: testpki.Pool(r.ca), Certificates: []tls.Certificate{chain}, NextProtos: []string{Protocol}}
}

// near starts a near end with the given certificate.
func (r *rig) near(chain tls.Certificate) *node { return r.nearOn(Loopback(r.t), chain) }

func (r *rig) nearOn(listener net.Listener, chain tls.Certificate) *node {
	n := r.newNode(chain, &daemon.Source{IsClient: true, Host: "127.0.0.1", Template: &tls.Config{NextProtos: []string{Protocol}}}, daemon.Limits{Handshake: patience})
	n.addr = listener.Addr()
	n.Connect(listener, r.dialer())
	return n
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

func (r *rig) own(conn net.Conn) halfCloser {
	r.t.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(patience))
	return conn.(halfCloser)
}

func (r *rig) accept() halfCloser {
	r.backend.(interface{ SetDeadline(time.Time) error }).SetDeadline(time.Now().Add(patience))
	return r.own(Must(r.backend.Accept()))
}

// pair connects to addr, and returns that connection and the backend's.
func (r *rig) pair(addr net.Addr) (client, backend halfCloser) {
	r.pairing.Lock()
	defer r.pairing.Unlock()
	return r.own(Must(net.Dial(addr.Network(), addr.String()))), r.accept()
}

// expectRefusal fails unless a connection to addr is reset without a byte.
func (r *rig) expectRefusal(addr net.Addr) {
	r.t.Helper()
	if conn, err := net.Dial(addr.Network(), addr.String()); err == nil {
		expectReset(r.t, r.own(conn))
	}
}

func reset(conn net.Conn) {
	conn.(*net.TCPConn).SetLinger(0)
	conn.Close()
}

func expectReset(t *testing.T, conn net.Conn) (data []byte) {
	t.Helper()
	data, err := io.ReadAll(conn)
	if err == nil || os.IsTimeout(err) {
		t.Errorf("after %d bytes a read gives %v, want a reset", len(data), err)
	}
	return data
}

func expectAll(t *testing.T, r io.Reader, want []byte) {
	t.Helper()
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes and %v, want the %d that were sent and a clean end", len(got), err, len(want))
	}
}

// ping fails unless a byte passes each way.
func ping(t *testing.T, a, b net.Conn) {
	t.Helper()
	for _, way := range [][2]net.Conn{{a, b}, {b, a}} {
		way[0].Write([]byte{7})
		if _, err := way[1].Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
	}
}

// stuff writes until nothing more is taken, and returns how much was.
func stuff(conn net.Conn) (total int) {
	defer conn.SetWriteDeadline(time.Now().Add(patience))
	for chunk := make([]byte, 256<<10); ; {
		conn.SetWriteDeadline(time.Now().Add(300 * time.Millisecond))
		n, err := conn.Write(chunk)
		if total += n; err != nil {
			return total
		}
	}
}
