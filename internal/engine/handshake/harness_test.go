package handshake

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"testing"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	issuing "github.com/hybridtls/hybridtls/internal/pki/ca"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/sig"
)

var ca = Must(issuing.NewHierarchy(issuing.HierarchyOptions{Scheme: sig.Ed25519()}))

// A party is a machine, on a transport that only takes notes.
type party struct {
	Machine
	*facts.Handshake
	config      *tls.Config
	sent        []wire.Message
	read, write map[Level]keysched.Value
	skipsEarly  bool
	stored      int // sessions, on QUIC
	err         error
}

func (p *party) Send(_ Level, messages []byte) {
	for len(messages) > 0 {
		size := Must(wire.Size(messages))
		p.sent, messages = append(p.sent, bytes.Clone(messages[:size])), messages[size:]
	}
}

func (p *party) SetReadSecret(level Level, _ *keysched.Suite, secret keysched.Value) error {
	p.read[level] = secret
	return nil
}

func (p *party) SetWriteSecret(level Level, _ *keysched.Suite, secret keysched.Value) error {
	p.write[level] = secret
	return nil
}

func (p *party) StoreSession(_ *tls.SessionState, cached *tls.ClientSessionState) {
	p.stored++
	p.Machine.(*Client).Store(cached)
}

func (p *party) SkipEarlyData()                     { p.skipsEarly = true }
func (p *party) PadFlight(int)                      {}
func (*party) SendChangeCipherSpec()                {}
func (*party) DeferChangeCipherSpec()               {}
func (*party) PostHandshake() error                 { return nil }
func (*party) UpdateReadKey(bool) error             { return nil }
func (*party) NeedParameters() bool                 { return true }
func (*party) Parameters() []byte                   { return []byte{1} }
func (*party) PeerParameters([]byte)                {}
func (*party) ResumeSession(*tls.SessionState) bool { return false }
func (*party) EarlyDataRejected()                   {}
func (*party) HandshakeDone()                       {}
func (*party) NetConn() net.Conn                    { return nil }
func (*party) SetNetConn(net.Conn)                  {}
func (*party) ConnectionState() tls.ConnectionState { return tls.ConnectionState{} }

func start(e settings.Endpoint) *party {
	p := &party{config: e.Origin, read: map[Level]keysched.Value{}, write: map[Level]keysched.Value{}}
	if e.IsClient {
		p.Machine = NewClient(Must(ResolveClient(e, e.Origin)), p)
	} else {
		p.Machine = Must(NewServer(e, e.Origin, p))
	}
	_, p.Handshake = p.Progress()
	Succeed(p.Start(context.Background()))
	p.feed(nil)
	return p
}

func (p *party) feed(data []byte) {
	if p.err = p.Handle(data); p.Paused() {
		p.err = p.Continue()
	}
}

// A flow is one shape of handshake.
type flow struct{ quic, mutual, retried, resumed bool }

var flows = func() (all []flow) {
	for i := range 16 {
		all = append(all, flow{i&1 != 0, i&2 != 0, i&4 != 0, i&8 != 0})
	}
	return all
}()

// eachRole runs a subtest for each flow, with each side as the one under test.
func eachRole(t *testing.T, test func(t *testing.T, f flow, client bool)) {
	for i, f := range flows {
		if testing.Short() && i != 3 && i != 14 { // between them, these have each trait
			continue
		}
		for _, client := range []bool{true, false} {
			t.Run(fmt.Sprintf("%+v client:%v", f, client), func(t *testing.T) { test(t, f, client) })
		}
	}
}

// settings returns those of a client and a server that will follow the flow.
func (f flow) settings() (client, server settings.Endpoint) {
	protocols, options := []string{"test"}, &settings.Options{Groups: []hybrid.Group{classical.X25519()}}
	if f.retried {
		options.KeyShares = []tls.CurveID{}
	}
	client = settings.Endpoint{Options: options, IsClient: true, QUIC: f.quic, Host: "localhost"}
	server = settings.Endpoint{Options: options, QUIC: f.quic}
	client.Origin = &tls.Config{RootCAs: ca.Roots, NextProtos: protocols, Certificates: []tls.Certificate{ca.Client}}
	server.Origin = &tls.Config{ClientCAs: ca.Roots, NextProtos: protocols, Certificates: []tls.Certificate{ca.Server}}
	if f.mutual {
		server.Origin.ClientAuth = tls.RequireAndVerifyClientCert
	}
	if f.resumed {
		client.Origin.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		c, s := start(client), start(server)
		talk(c, s, nil)
		if f.quic {
			Succeed(s.Machine.(*Server).SendTicket(true, nil))
			c.feed(s.sent[len(s.sent)-1])
		}
	}
	return client, server
}

// begin returns the side under test and its peer.
func (f flow) begin(client bool) (tested, peer *party) {
	c, s := f.settings()
	if client {
		return start(c), start(s)
	}
	return start(s), start(c)
}

// talk passes messages until neither side has more. If there is an edit, tested
// gets what that makes of each of the peer's messages.
func talk(tested, peer *party, edit func(i int, m wire.Message) [][]byte) {
	for in, out := 0, 0; in < len(peer.sent) || out < len(tested.sent); {
		for ; out < len(tested.sent); out++ {
			peer.feed(tested.sent[out])
		}
		for ; in < len(peer.sent); in++ {
			pieces := [][]byte{peer.sent[in]}
			if edit != nil {
				pieces = edit(in, bytes.Clone(peer.sent[in]))
			}
			for _, piece := range pieces {
				lent := bytes.Clone(piece)
				tested.feed(lent)
				clear(lent) // the machine may keep none of it
			}
		}
	}
}

// script returns the peer's messages up to its Finished, from an undisturbed handshake.
func (f flow) script(client bool) []wire.Message {
	tested, peer := f.begin(client)
	talk(tested, peer, nil)
	for i, m := range peer.sent {
		if m.Type() == wire.TypeFinished {
			return peer.sent[:i+1]
		}
	}
	panic(fmt.Sprint("the handshake failed: ", tested.err, peer.err))
}

// disturb runs a handshake in which the peer's message with the given index is replaced.
func (f flow) disturb(client bool, index int, replace func(wire.Message) [][]byte) *party {
	tested, peer := f.begin(client)
	talk(tested, peer, func(i int, m wire.Message) [][]byte {
		if i == index {
			return replace(m)
		}
		return [][]byte{m}
	})
	return tested
}
