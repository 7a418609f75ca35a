package tlsext

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/handshake"
	"github.com/hybridtls/hybridtls/internal/engine/keysched"
	"github.com/hybridtls/hybridtls/internal/engine/record"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/kex/classical"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
)

var faultCA = sync.OnceValue(func() *pki.Hierarchy {
	ca, err := pki.NewHierarchy(pki.HierarchyOptions{Scheme: sig.Ed25519()})
	if err != nil {
		panic(err)
	}
	return ca
})

// A faultPeer is the far end of a Conn, and has the keys to send it anything. It
// answers within Write, so there is no goroutine, and where it would wait it closes.
type faultPeer struct {
	net.Conn
	*stream
	machine         handshake.Machine
	inbound, output bytes.Buffer

	// before, if set, runs before each handshake message, and returns what to send in its place.
	before func(p *faultPeer, m wire.Message) []byte
	size   int // of handshake records

	alert   error // the last that came
	data    []byte
	updates int
}

// faultPair returns a Conn in the given role, for mutual TLS with a peer that has not yet started.
func faultPair(client bool, opts ...Option) (*Conn, *faultPeer) {
	ca := faultCA()
	configs := map[bool]*tls.Config{
		true:  {Certificates: []tls.Certificate{ca.Client}, RootCAs: ca.Roots, ServerName: "localhost"},
		false: {Certificates: []tls.Certificate{ca.Server}, ClientCAs: ca.Roots, ClientAuth: tls.RequireAndVerifyClientCert},
	}
	roles := map[bool]func(net.Conn, *tls.Config, ...Option) *Conn{true: Client, false: Server}
	opts = append([]Option{WithGroups(classical.X25519())}, opts...)
	far := roles[!client](nil, configs[!client], opts...)
	p := &faultPeer{stream: (*stream)(far), size: record.MaxPlaintext}
	p.in.Source, p.out.Sink = &p.inbound, &p.output
	var err error
	if e := far.outcome.Endpoint; client {
		p.machine, err = handshake.NewServer(e, e.Origin, p)
	} else {
		var s *settings.Settings
		s, err = handshake.ResolveClient(e, e.Origin)
		p.machine = handshake.NewClient(s, p)
	}
	if err != nil {
		panic(err)
	}
	return roles[client](p, configs[client], opts...), p
}

// shake starts the peer, and runs c's handshake.
func (p *faultPeer) shake(c *Conn) error {
	p.machine.Start(context.Background())
	return c.Handshake()
}

func faultConnect(t *testing.T, client bool) (*Conn, *faultPeer) {
	c, p := faultPair(client)
	if err := p.shake(c); err != nil {
		t.Fatal(err)
	}
	return c, p
}

func (p *faultPeer) Send(_ handshake.Level, messages []byte) {
	for len(messages) > 0 {
		size, _ := wire.Size(messages)
		m := bytes.Clone(messages[:size])
		if messages = messages[size:]; p.before != nil {
			m = p.before(p, m)
		}
		p.out.Add(record.Handshake, m, p.size)
	}
}

func (p *faultPeer) PostHandshake() error { return nil }

func (p *faultPeer) UpdateReadKey(bool) error {
	p.updates++
	return p.in.Update()
}

func (p *faultPeer) send(t record.Type, payload string) {
	p.out.Add(t, []byte(payload), record.MaxPlaintext)
}

// sendEmpty sends a protected record with no payload, as one byte of padding after its type.
func (p *faultPeer) sendEmpty(t record.Type) { p.send(0, string(rune(t))) }

func (p *faultPeer) sendRaw(raw string) {
	p.out.Flush()
	p.output.WriteString(raw)
}

func (p *faultPeer) sendUpdate(request byte) {
	p.out.Add(record.Handshake, []byte{byte(wire.TypeKeyUpdate), 0, 0, 1, request}, p.size)
	p.out.Update()
}

func (p *faultPeer) Read(b []byte) (int, error) {
	p.out.Flush()
	return p.output.Read(b)
}

func (p *faultPeer) Write(b []byte) (int, error) {
	p.inbound.Write(b)
	for r, err := p.in.Next(nil); err == nil; r, err = p.in.Next(nil) {
		switch r.Type {
		case record.Handshake:
			p.machine.Handle(r.Payload)
		case record.Alert:
			p.alert = tls.AlertError(r.Payload[1])
		case record.ApplicationData:
			p.data = append(p.data, r.Payload...)
		}
	}
	return len(b), nil
}

func (p *faultPeer) RemoteAddr() net.Addr { return nil }

// at makes fault run before the peer's message of type t, and send what it returns.
func (p *faultPeer) at(t wire.Type, fault func(p *faultPeer, m wire.Message) []byte) {
	p.before = func(p *faultPeer, m wire.Message) []byte {
		if m.Type() != t {
			return m
		}
		return fault(p, m)
	}
}

func faultEachRole(t *testing.T, test func(t *testing.T, client bool)) {
	t.Run("client", func(t *testing.T) { test(t, true) })
	t.Run("server", func(t *testing.T) { test(t, false) })
}

// wantAlert checks that c has failed for good, and has told the peer why.
func (p *faultPeer) wantAlert(t *testing.T, name string, c *Conn, err, want error) {
	t.Helper()
	if err == nil || p.alert != want {
		t.Errorf("%s: error is %v and alert is %v, want %v", name, err, p.alert, want)
	}
	p.send(record.ApplicationData, "more")
	if n, err := c.Read(make([]byte, 4)); n > 0 || err == nil {
		t.Errorf("%s: Read goes on", name)
	}
	if _, err := c.Write([]byte("more")); err == nil {
		t.Errorf("%s: Write goes on", name)
	}
}

const (
	faultDummy    = "\x14\x03\x03\x00\x01\x01"
	faultCanceled = "\x01\x5a"
	faultTicket   = "\x04\x00\x00\x0e\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01t\x00\x00"
)

func TestFaultsDuringTheHandshake(t *testing.T) {
	type fault = func(*faultPeer, wire.Message) []byte
	first := func(act func(*faultPeer)) fault {
		return func(p *faultPeer, m wire.Message) []byte { act(p); return m }
	}
	amid := func(act func(*faultPeer)) fault {
		return func(p *faultPeer, m wire.Message) []byte {
			p.send(record.Handshake, string(m[:6]))
			act(p)
			return m[6:]
		}
	}
	faultEachRole(t, func(t *testing.T, client bool) {
		for name, fault := range map[string]fault{
			"skipped":  func(*faultPeer, wire.Message) []byte { return nil },
			"repeated": func(_ *faultPeer, m wire.Message) []byte { return slices.Concat(m, m) },
			"unprotected": func(p *faultPeer, m wire.Message) []byte {
				p.sendRaw("\x16\x03\x03\x00\x01" + string(m[:1]))
				return m[1:]
			},
			"application data":  first(func(p *faultPeer) { p.send(record.ApplicationData, "early") }),
			"empty data":        first(func(p *faultPeer) { p.sendEmpty(record.ApplicationData) }),
			"empty handshake":   first(func(p *faultPeer) { p.sendEmpty(record.Handshake) }),
			"key update":        first(func(p *faultPeer) { p.sendUpdate(0) }),
			"malformed dummy":   first(func(p *faultPeer) { p.sendRaw("\x14\x03\x03\x00\x01\x02") }),
			"endless dummies":   first(func(p *faultPeer) { p.sendRaw(strings.Repeat(faultDummy, 33)) }),
			"forged close":      first(func(p *faultPeer) { p.sendRaw("\x15\x03\x03\x00\x02\x01\x00") }),
			"dummy amid":        amid(func(p *faultPeer) { p.sendRaw(faultDummy) }),
			"warning amid":      amid(func(p *faultPeer) { p.send(record.Alert, faultCanceled) }),
			"unknown type amid": amid(func(p *faultPeer) { p.send(24, "beat") }),
		} {
			c, p := faultPair(client)
			p.at(wire.TypeCertificateVerify, fault)
			p.wantAlert(t, name, c, p.shake(c), alert.UnexpectedMessage)
			if c.ConnectionState().HandshakeComplete {
				t.Errorf("%s: the handshake counts as complete", name)
			}
		}
	})
}

func TestFaultsAfterTheHandshake(t *testing.T) {
	faultEachRole(t, func(t *testing.T, client bool) {
		for name, test := range map[string]struct {
			fault func(*faultPeer)
			want  error
		}{
			"dummy":            {func(p *faultPeer) { p.sendRaw(faultDummy) }, alert.UnexpectedMessage},
			"forged close":     {func(p *faultPeer) { p.sendRaw("\x15\x03\x03\x00\x02\x01\x00") }, alert.UnexpectedMessage},
			"empty alert":      {func(p *faultPeer) { p.sendEmpty(record.Alert) }, alert.UnexpectedMessage},
			"two alerts":       {func(p *faultPeer) { p.send(record.Alert, faultCanceled+faultCanceled) }, alert.DecodeError},
			"unannounced keys": {func(p *faultPeer) { p.out.Update(); p.send(record.ApplicationData, "data") }, alert.BadRecordMAC},
			"stale keys":       {func(p *faultPeer) { p.send(record.Handshake, string(wire.KeyUpdate)); p.sendEmpty(23) }, alert.BadRecordMAC},
			"unknown request":  {func(p *faultPeer) { p.sendUpdate(2) }, alert.IllegalParameter},
			"joined updates":   {func(p *faultPeer) { p.send(record.Handshake, strings.Repeat(string(wire.KeyUpdate), 2)) }, alert.UnexpectedMessage},
			"data amid update": {func(p *faultPeer) { p.send(record.Handshake, "\x18"); p.send(record.ApplicationData, "data") }, alert.UnexpectedMessage},
			"oversized record": {func(p *faultPeer) { p.sendRaw("\x17\x03\x03\x41\x01") }, alert.RecordOverflow},
		} {
			c, p := faultConnect(t, client)
			test.fault(p)
			_, err := c.Read(make([]byte, 64))
			p.wantAlert(t, name, c, err, test.want)
		}
	})
}

func TestNothingIsSentAfterThePeersAlert(t *testing.T) {
	faultEachRole(t, func(t *testing.T, client bool) {
		c, p := faultConnect(t, client)
		p.send(record.Alert, "\x02\x14")
		_, readErr := c.Read(make([]byte, 1))
		_, writeErr := c.Write([]byte("secret"))
		c.CloseWrite()
		if !errors.Is(readErr, alert.BadRecordMAC) || writeErr != readErr || p.data != nil || p.alert != nil {
			t.Errorf("Read: %v; Write: %v; the peer got %q and %v", readErr, writeErr, p.data, p.alert)
		}
	})
}

// As in crypto/tls, a warning before the peer's hello is passed over.
func TestFaultWarningBeforeTheHello(t *testing.T) {
	faultEachRole(t, func(t *testing.T, client bool) {
		const warning, fatal = "\x15\x03\x03\x00\x02\x01\x64", "\x15\x03\x03\x00\x02\x02\x64" // no_renegotiation
		for prefix, want := range map[string]string{warning: "<nil>", fatal: "no renegotiation", strings.Repeat(warning, 33): "limit of 32"} {
			c, p := faultPair(client)
			p.sendRaw(prefix)
			if err := p.shake(c); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("after %x the error is %v, want %s", prefix, err, want)
			}
		}
	})
}

func TestFaultlessInSmallRecords(t *testing.T) {
	faultEachRole(t, func(t *testing.T, client bool) {
		for _, size := range []int{1, 2, 5} {
			c, p := faultPair(client, WithKeyShares())
			p.size = size
			if err := p.shake(c); err != nil || !c.Report().Retried {
				t.Fatalf("records of %d bytes: %v", size, err)
			}
			p.sendUpdate(0)
			p.send(record.ApplicationData, "data")
			if got, err := io.ReadAll(c); string(got) != "data" || err != nil {
				t.Errorf("records of %d bytes: read %q, %v", size, got, err)
			}
		}
	})
}

func TestFaultLimitOnUselessRecords(t *testing.T) {
	faultEachRole(t, func(t *testing.T, client bool) {
		kinds := map[string]func(*faultPeer){
			"empty":   func(p *faultPeer) { p.sendEmpty(record.ApplicationData) },
			"update":  func(p *faultPeer) { p.sendUpdate(1) },
			"warning": func(p *faultPeer) { p.send(record.Alert, faultCanceled) },
		}
		if client {
			kinds["ticket"] = func(p *faultPeer) { p.send(record.Handshake, faultTicket) }
		}
		for name, useless := range kinds {
			c, p := faultConnect(t, client)
			for _, count := range []int{32, 32, 33} { // data starts the count again
				for range count {
					useless(p)
				}
				p.send(record.ApplicationData, "data")
			}
			got, err := io.ReadAll(c)
			if string(got) != "datadata" || err == nil || !strings.Contains(err.Error(), "limit of 32") {
				t.Errorf("%s: read %q, %v", name, got, err)
			}
			p.wantAlert(t, name, c, err, alert.UnexpectedMessage)
		}
	})
}

func TestFaultlessKeyUpdate(t *testing.T) {
	faultEachRole(t, func(t *testing.T, client bool) {
		for request := range 2 {
			c, p := faultConnect(t, client)
			p.sendUpdate(byte(request))
			p.sendUpdate(byte(request)) // one answer serves both
			p.send(record.ApplicationData, "one")
			io.Copy(c, c)
			c.Write([]byte("two"))
			if string(p.data) != "onetwo" || p.updates != request {
				t.Errorf("request %d: the peer got %q and %d updates", request, p.data, p.updates)
			}
		}
	})
}

// The suite's limit is lowered, so that a key is worn out after a few records.
func TestFaultlessUpdateBeforeTheLimit(t *testing.T) {
	const perKey = 3
	c, p := faultConnect(t, true)
	suite := *keysched.SuiteByID(c.ConnectionState().CipherSuite)
	suite.RecordLimit = record.Batch + perKey
	c.out.SetSecret(&suite, keysched.Value{})
	p.in.SetSecret(&suite, keysched.Value{})
	for range 3*perKey + 1 {
		c.Write([]byte{0})
	}
	if len(p.data) != 3*perKey+1 || p.updates != 3 {
		t.Errorf("the peer got %d bytes and %d updates", len(p.data), p.updates)
	}
}

// The server sees an offer of early data that the peer's own transcript lacks,
// so the handshake cannot finish. It must get as far as the peer's next message.
func TestFaultRefusedEarlyData(t *testing.T) {
	for name, test := range map[string]struct {
		offered bool
		records int
		want    error
	}{
		"skipped":     {true, 3, nil},
		"too much":    {true, 4, alert.UnexpectedMessage},
		"not offered": {false, 1, alert.UnexpectedMessage},
	} {
		c, p := faultPair(false, WithKeyShares())
		p.at(wire.TypeClientHello, func(p *faultPeer, m wire.Message) []byte {
			p.before = nil
			if test.offered {
				m = faultAddExtension(m, wire.ExtEarlyData)
			}
			p.send(record.Handshake, string(m))
			p.sendRaw(strings.Repeat("\x17\x03\x03\x40\x00"+string(make([]byte, 1<<14)), test.records))
			return nil
		})
		err := p.shake(c)
		if accepted := c.Report().Signature != ""; accepted != (test.want == nil) || p.alert != test.want {
			t.Errorf("%s: second hello accepted is %v, alert is %v, error is %v", name, accepted, p.alert, err)
		}
	}
}

func faultAddExtension(m wire.Message, t wire.Extension) wire.Message {
	var hello wire.ClientHello
	hello.Parse(m)
	var b wire.Builder
	message := b.OpenMessage(m.Type())
	b.Raw(m[wire.HeaderSize : len(m)-len(hello.Extensions)-2])
	extensions := b.Open(2)
	b.Raw(hello.Extensions)
	b.Extension(t, nil)
	b.Close(extensions)
	return b.CloseMessage(message)
}

// crypto/tls has a TLS 1.2 client judge the server before it knows the group.
func TestFaultlessNamedGroupsInTLS12(t *testing.T) {
	for serverGroup, works := range map[tls.CurveID]bool{tls.CurveP384: true, tls.X25519: false} {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			tls.Server(far, &tls.Config{Certificates: []tls.Certificate{faultCA().Server}, CurvePreferences: []tls.CurveID{serverGroup}}).Handshake()
		}()
		config := &tls.Config{RootCAs: faultCA().Roots, ServerName: "localhost", MaxVersion: tls.VersionTLS12}
		c := Client(near, config, WithGroups(classical.P384()))
		if err := c.Handshake(); (err == nil) != works || errors.Is(err, io.EOF) || works && c.Report().Group != "P-384" {
			t.Errorf("a server with %v: %v", serverGroup, err)
		}
		near.Close()
	}
}
