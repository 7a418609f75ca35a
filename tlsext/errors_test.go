package tlsext_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/tlsext"
)

var errOfCallback = errors.New("a callback's own error")

// traits describes all that a program can learn from err without reading its text.
func traits(err error) string {
	if err == nil {
		return "nil"
	}
	found := []string{"error"}
	add := func(has bool, trait string) {
		if has {
			found = append(found, trait)
		}
	}
	for _, target := range []error{
		io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, net.ErrClosed, os.ErrDeadlineExceeded, syscall.ECONNRESET,
		context.Canceled, context.DeadlineExceeded, errOfCallback,
	} {
		add(err == target, "equals "+target.Error())
		add(errors.Is(err, target), "is "+target.Error())
	}
	if e, ok := err.(net.Error); ok {
		//lint:ignore SA1019 Programs retry on it.
		add(true, fmt.Sprintf("net.Error timeout=%v temporary=%v", e.Timeout(), e.Temporary()))
	}
	add(os.IsTimeout(err), "os.IsTimeout")
	if e, ok := errors.AsType[*net.OpError](err); ok {
		add(true, "op "+e.Op)
		add(err == error(e), "is the OpError")
		// crypto/tls wraps a local alert once for Write and twice for Read. We wrap it once.
		add(e.Op != "local error" && errors.Unwrap(err) == error(e), "unwraps to the OpError")
		add(e.Op == "remote error", strings.Split(err.Error(), " (if")[0])
	}
	if e, ok := err.(tls.RecordHeaderError); ok {
		add(true, fmt.Sprintf("header %q conn=%v", e.RecordHeader, e.Conn != nil))
	}
	if e, ok := err.(*tls.CertificateVerificationError); ok {
		add(true, fmt.Sprintf("%d unverified, %T", len(e.UnverifiedCertificates), e.Err))
	}
	return strings.Join(found, "; ")
}

// A riggedConn fails on demand.
type riggedConn struct {
	net.Conn
	nextRead error // for one call
	writes   error // for all calls
}

func (c *riggedConn) Read(p []byte) (int, error) {
	if err := c.nextRead; err != nil {
		c.nextRead = nil
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c *riggedConn) Write(p []byte) (int, error) {
	if c.writes != nil {
		return 0, c.writes
	}
	return c.Conn.Write(p)
}

type netFault struct{ timeout, temporary bool }

func (netFault) Error() string     { return "a fault of the network" }
func (f netFault) Timeout() bool   { return f.timeout }
func (f netFault) Temporary() bool { return f.temporary }

// An errorTrial has a connection under test, whose peer is crypto/tls.
type errorTrial struct {
	isClient   bool
	own, other *side
	conn, peer secured
	raw        *riggedConn
	far        *net.TCPConn
	seen       []string
}

func (x *errorTrial) see(call string, err error) { x.seen = append(x.seen, call+": "+traits(err)) }

func (x *errorTrial) read() {
	_, err := x.conn.Read(make([]byte, 16))
	x.see("Read", err)
}

func (x *errorTrial) write() {
	_, err := x.conn.Write([]byte("data"))
	x.see("Write", err)
}

// useAll makes every call, and reads and writes twice, to show which errors last.
func (x *errorTrial) useAll() {
	x.see("Handshake", x.conn.Handshake())
	x.read()
	x.read()
	x.write()
	x.write()
	x.see("CloseWrite", x.conn.CloseWrite())
	x.see("Close", x.conn.Close())
	x.see("Close", x.conn.Close())
}

func (x *errorTrial) establish() {
	if c, s := exchange(x.conn, x.peer); c.err != nil || s.err != nil {
		panic(errors.Join(c.err, s.err))
	}
}

// inject sends bytes past the peer's TLS, and then ends the stream.
func (x *errorTrial) inject(raw string) {
	io.WriteString(x.far, raw)
	x.far.CloseWrite()
}

func inHandshake(raw string) func(*errorTrial) {
	return func(x *errorTrial) {
		x.inject(raw)
		x.useAll()
	}
}

// inHello sends a record with the type of the hello that is due, and then rest.
func inHello(rest string) func(*errorTrial) {
	return func(x *errorTrial) {
		hello := byte(1)
		if x.isClient {
			hello = 2
		}
		inHandshake(string([]byte{22, 3, 3, 0, byte(1 + len(rest)), hello}) + rest)(x)
	}
}

func afterHandshake(raw string) func(*errorTrial) {
	return func(x *errorTrial) {
		x.establish()
		inHandshake(raw)(x)
	}
}

func failing(change func(own, other *side)) func(*errorTrial) {
	return func(x *errorTrial) {
		change(x.own, x.other)
		go x.peer.Handshake()
		x.see("Handshake", x.conn.Handshake())
		x.read()
		x.read()
	}
}

func readFails(err error) func(*errorTrial) {
	return func(x *errorTrial) {
		x.establish()
		x.raw.nextRead = err
		io.WriteString(x.peer, "data")
		x.useAll()
	}
}

func writesFail(err error) func(*errorTrial) {
	return func(x *errorTrial) {
		x.establish()
		x.raw.writes = err
		inHandshake("")(x)
	}
}

const forgedRecord = "\x17\x03\x03\x00\x14twenty bytes of junk"

var errorCases = map[string]func(*errorTrial){
	"handshake/no bytes":            inHandshake(""),
	"handshake/half a header":       inHandshake("\x16\x03"),
	"handshake/half a record":       inHandshake("\x16\x03\x03\x00\x10half"),
	"handshake/HTTP":                inHandshake("GET / HTTP/1.1\r\n\r\n"),
	"handshake/oversized record":    inHandshake("\x16\x03\x03\xff\xff"),
	"handshake/empty record":        inHandshake("\x16\x03\x03\x00\x00"),
	"handshake/alert":               inHandshake("\x15\x03\x03\x00\x02\x02\x50"),
	"handshake/refusal":             inHandshake("\x15\x03\x03\x00\x02\x02\x28"),
	"handshake/close_notify":        inHandshake("\x15\x03\x03\x00\x02\x01\x00"),
	"handshake/malformed alert":     inHandshake("\x15\x03\x03\x00\x01\x02"),
	"handshake/message out of turn": inHandshake("\x16\x03\x03\x00\x04\x0e\x00\x00\x00"),
	"handshake/half a message":      inHello("\x00"),
	"handshake/malformed hello":     inHello("\x00\x00\x01\x03"),
	"handshake/deadline": func(x *errorTrial) {
		x.conn.SetReadDeadline(time.Unix(1, 0))
		x.see("Handshake", x.conn.Handshake())
		x.conn.SetReadDeadline(time.Time{})
		x.useAll()
	},
	"handshake/write fails": func(x *errorTrial) {
		x.raw.writes = netFault{timeout: true, temporary: true}
		go x.peer.Handshake()
		x.useAll()
	},
	"handshake/canceled": func(x *errorTrial) {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		x.see("HandshakeContext", x.conn.HandshakeContext(ctx))
	},
	"handshake/closed": func(x *errorTrial) {
		x.see("Close", x.conn.Close())
		x.useAll()
	},
	"handshake/we distrust": failing(func(own, _ *side) { own.Time = func() time.Time { return time.Unix(1, 0) } }),
	"handshake/we refuse":   failing(func(own, _ *side) { own.VerifyConnection = func(tls.ConnectionState) error { return errOfCallback } }),
	"handshake/they refuse": failing(func(_, other *side) {
		other.VerifyConnection = func(tls.ConnectionState) error { return errOfCallback }
	}),
	"handshake/no protocol": failing(func(own, other *side) { own.NextProtos, other.NextProtos = []string{"a"}, []string{"b"} }),

	"read/truncated between records": afterHandshake(""),
	"read/truncated in a header":     afterHandshake("\x17\x03"),
	"read/truncated in a record":     afterHandshake(forgedRecord[:10]),
	"read/forged record":             afterHandshake(forgedRecord),
	"read/oversized record":          afterHandshake("\x17\x03\x03\xff\xff"),
	"read/wrong version":             afterHandshake("\x17\x04\x04\x00\x01x"),
	"read/unprotected record":        afterHandshake("\x16\x03\x03\x00\x01x"),
	"read/late ChangeCipherSpec":     afterHandshake("\x14\x03\x03\x00\x01\x02"),
	"read/reset":                     readFails(&net.OpError{Op: "read", Err: syscall.ECONNRESET}),
	"read/lasting timeout":           readFails(netFault{timeout: true}),
	"read/plain error":               readFails(io.ErrClosedPipe),
	"read/temporary error": func(x *errorTrial) {
		x.establish()
		x.raw.nextRead = netFault{temporary: true}
		io.WriteString(x.peer, "data")
		inHandshake("")(x)
	},
	"read/close_notify": func(x *errorTrial) {
		x.establish()
		x.peer.CloseWrite()
		x.useAll()
	},
	"read/alert": func(x *errorTrial) {
		x.establish()
		io.WriteString(x.raw, forgedRecord)
		x.peer.Read(make([]byte, 1))
		x.read()
		x.read()
		x.see("Close", x.conn.Close())
	},
	"read/deadline": func(x *errorTrial) {
		x.establish()
		x.conn.SetReadDeadline(time.Unix(1, 0))
		x.read()
		x.conn.SetReadDeadline(time.Time{})
		io.WriteString(x.peer, "data")
		inHandshake("")(x)
	},

	"write/deadline": func(x *errorTrial) {
		x.establish()
		x.conn.SetWriteDeadline(time.Unix(1, 0))
		x.write()
		x.conn.SetWriteDeadline(time.Time{})
		inHandshake("")(x)
	},
	"write/reset":           writesFail(&net.OpError{Op: "write", Err: syscall.ECONNRESET}),
	"write/temporary error": writesFail(netFault{temporary: true}),
	"write/plain error":     writesFail(io.ErrClosedPipe),

	"close/twice": func(x *errorTrial) {
		x.establish()
		x.see("Close", x.conn.Close())
		x.useAll()
	},
	"close/one direction": func(x *errorTrial) {
		x.establish()
		x.see("CloseWrite", x.conn.CloseWrite())
		inHandshake("")(x)
	},
	"close/cannot notify": func(x *errorTrial) {
		x.establish()
		x.raw.writes = io.ErrClosedPipe
		err := x.conn.Close()
		x.see(err.Error(), err)
	},
	"close/socket is closed": func(x *errorTrial) {
		x.establish()
		x.raw.Close()
		x.useAll()
	},
}

func TestErrorsAnswerAsInCryptoTLS(t *testing.T) {
	for name, script := range errorCases {
		t.Run(name, func(t *testing.T) {
			for _, isClient := range []bool{true, false} {
				run := func(std bool) string {
					x := &errorTrial{isClient: isClient}
					x.own, x.other = mutualSides(ecdsaPKI())
					if !isClient {
						x.own, x.other = x.other, x.own
					}
					x.own.std, x.other.std = std, true
					near, far := socketPair(t)
					x.raw, x.far = &riggedConn{Conn: near}, far.(*net.TCPConn)
					x.conn, x.peer = x.own.wrap(x.raw, isClient), x.other.wrap(far, !isClient)
					script(x)
					return strings.Join(x.seen, "\n")
				}
				if got, want := run(false), run(true); got != want {
					t.Errorf("as client: %v; we give\n%s\nand crypto/tls\n%s", isClient, got, want)
				}
			}
		})
	}
}

func TestDialErrorsAnswerAsInCryptoTLS(t *testing.T) {
	// answering returns the address of a server that says the same to every client.
	answering := func(answer string) string {
		return AcceptAll(t, Loopback(t), func(conn net.Conn) {
			io.WriteString(conn, answer)
			io.Copy(io.Discard, conn)
		})
	}
	client, server := sides(ecdsaPKI())
	server.std = true
	good, silent := serve(t, server), answering("")
	wrongName := client.Clone()
	wrongName.ServerName = "wrong.test"
	small := client.Clone()
	small.CurvePreferences = []tls.CurveID{tls.X25519}
	for name, c := range map[string]struct {
		addr   string
		config *tls.Config
		dialer net.Dialer
	}{
		"no port":       {"127.0.0.1", client.Config, net.Dialer{}},
		"cannot dial":   {good, client.Config, net.Dialer{Control: func(string, string, syscall.RawConn) error { return errOfCallback }}},
		"past deadline": {good, client.Config, net.Dialer{Deadline: time.Unix(1, 0)}},
		"wrong name":    {good, wrongName, net.Dialer{}},
		"HTTP":          {answering("HTTP/1.1 400 Bad Request\r\n\r\n"), client.Config, net.Dialer{}},
		"refusal":       {answering("\x15\x03\x03\x00\x02\x02\x28"), client.Config, net.Dialer{}},
		"silence":       {silent, small, net.Dialer{Timeout: 500 * time.Millisecond}},
	} {
		_, got := tlsext.DialWithDialer(&c.dialer, "tcp", c.addr, c.config)
		_, want := tls.DialWithDialer(&c.dialer, "tcp", c.addr, c.config)
		WantEqual(t, name+" fails", want != nil, true)
		WantEqual(t, name, traits(got), traits(want))
	}

	// The hint for a large hello wraps the error, so only == can tell the two apart.
	dialer := &net.Dialer{Timeout: 500 * time.Millisecond}
	_, err := tlsext.DialWithDialer(dialer, "tcp", silent, client.Config)
	want := strings.Replace(traits(context.DeadlineExceeded), "equals "+context.DeadlineExceeded.Error()+"; ", "", 1)
	WantEqual(t, "silence after a large hello", traits(err), want)
}
