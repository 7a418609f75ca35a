package tunnel

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/daemon"
	"github.com/hybridtls/hybridtls/internal/environment"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/sig"
)

// unheard returns a node without a listener, for a test on a false clock.
func unheard(t *testing.T) (*rig, *node) {
	r := &rig{t: t, ca: testpki.CA("root", sig.ECDSAP256(), nil)}
	r.crls = append(r.crls, testpki.CRL(r.ca, 10*time.Minute))
	return r, r.newNode(r.leaf("localhost"), &daemon.Source{Template: new(tls.Config)}, daemon.Limits{})
}

func (n *node) arrival() *daemon.Tenant {
	t := Must(n.Enter(new(net.TCPAddr)))
	n.t.Cleanup(t.Leave)
	return t
}

func TestFilesArePickedUpWithoutASignal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, n := unheard(t)
		go n.Run(t.Context(), nil)
		peer, open := r.leaf("client").Leaf, n.arrival()
		open.Admit(daemon.Peer{Chain: []*x509.Certificate{peer}})
		n.setChain(r.leaf("localhost", testpki.Expired))
		n.writeTrust(r.ca, testpki.CRL(r.ca, time.Hour, peer))
		time.Sleep(5 * time.Minute)
		if log := n.output(); open.Context.Err() == nil || strings.Count(log, "reload failed") != 1 {
			t.Errorf("want a reset, and one complaint of our own certificate:\n%s", log)
		}
	})
}

func TestExpiryAloneEndsNoConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, n := unheard(t)
		peer := r.leaf("client", func(c *x509.Certificate) { c.NotAfter = time.Now().Add(time.Minute) }).Leaf
		early := n.arrival()
		early.Admit(daemon.Peer{Chain: []*x509.Certificate{peer}})
		time.Sleep(20 * time.Minute) // past the certificate and the list
		late := n.arrival()
		late.Admit(daemon.Peer{Chain: []*x509.Certificate{peer}})
		n.Reload()
		if early.Context.Err() != nil || late.Context.Err() == nil {
			t.Errorf("want only the later connection reset:\n%s", n.output())
		}
		n.writeTrust(r.ca, testpki.CRL(r.ca, time.Hour, peer))
		if n.Reload(); early.Context.Err() == nil {
			t.Error("an expired certificate cannot be revoked")
		}
	})
}

func TestFirstRequestsAllWaitForTheVerdict(t *testing.T) {
	r, n := unheard(t)
	peer, idle := r.leaf("client").Leaf, n.arrival()
	n.writeTrust(r.ca, testpki.CRL(r.ca, time.Hour, peer))
	n.Reload()
	var requests sync.WaitGroup
	for range 50 {
		requests.Go(func() {
			if idle.Admit(daemon.Peer{Chain: []*x509.Certificate{peer}}) == nil {
				t.Error("a request of a revoked client was let through")
			}
		})
	}
	requests.Wait()
}

func TestNearEndSendsNothingToAServerRevokedInMidHandshake(t *testing.T) {
	r := newRig(t, false)
	var near atomic.Pointer[node]
	server := Must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{r.server}}))
	defer server.Close()
	r.far = &node{addr: server.Addr()}
	listener := Loopback(t)
	// This runs when the judge has passed the server.
	template := &tls.Config{VerifyConnection: func(tls.ConnectionState) error {
		near.Load().writeTrust(r.ca, testpki.CRL(r.ca, time.Hour, r.server.Leaf))
		near.Load().Reload()
		return nil
	}}
	near.Store(r.newNode(r.leaf("client"), &daemon.Source{IsClient: true, Host: "127.0.0.1", Template: template}, daemon.Limits{Handshake: patience}))
	near.Load().Connect(listener, r.dialer())
	client := r.own(Must(net.Dial("tcp", listener.Addr().String())))
	io.WriteString(client, "secret")
	if got := expectReset(t, r.own(Must(server.Accept()))); len(got) > 0 {
		t.Errorf("the server got %q", got)
	}
	expectReset(t, client)
}

func TestOpenTunnelsKeepNoOldFilesAlive(t *testing.T) {
	eachTransport(t, func(t *testing.T, overQUIC bool) {
		r := newRig(t, overQUIC)
		r.crls = append(r.crls, testpki.CRL(r.ca, time.Hour))
		near := r.start().near(r.leaf("client"))
		var alive []func() bool
		var pairs [][2]net.Conn
		for range 4 {
			client, backend := r.pair(near.addr)
			ping(t, client, backend)
			pairs = append(pairs, [2]net.Conn{client, backend})
			for _, n := range []*node{r.far, near} {
				credentials := n.Current()
				_, crls := environment.Options(credentials.Options).Files()
				list, files := weak.Make(&crls[0].Raw[0]), weak.Make(credentials)
				alive = append(alive, func() bool { return list.Value() != nil || files.Value() != nil })
				n.setChain(r.leaf("localhost", func(c *x509.Certificate) { c.IPAddresses = r.server.Leaf.IPAddresses }))
				n.writeTrust(r.ca, testpki.CRL(r.ca, time.Hour))
				n.Reload()
			}
		}
		r.pair(near.addr) // since a listener keeps its last config until the next handshake
		eventually(t, "the old files to be freed", func() bool {
			runtime.GC()
			return !slices.ContainsFunc(alive, func(is func() bool) bool { return is() })
		})
		for _, pair := range pairs {
			ping(t, pair[0], pair[1])
		}
	})
}

// A stumbling listener fails once, as if the system had no descriptor left.
type stumbling struct {
	net.Listener
	failed bool
}

func (l *stumbling) Accept() (net.Conn, error) {
	if !l.failed {
		l.failed = true
		return nil, syscall.ENFILE
	}
	return l.Listener.Accept()
}

func TestListenerOutlastsAFullFileTable(t *testing.T) {
	r := newRig(t, false).start()
	near := r.nearOn(&stumbling{Listener: Loopback(t)}, r.leaf("client"))
	client, backend := r.pair(near.addr)
	ping(t, client, backend)
	near.await("accept failed")
}
