package tlsext

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/handshake"
	"github.com/hybridtls/hybridtls/internal/engine/outcome"
	"github.com/hybridtls/hybridtls/internal/engine/record"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
)

// A Conn is a secured connection that behaves as a *tls.Conn does. The first
// Read or Write runs the handshake, and its methods may be called concurrently.
type Conn struct {
	// handshakeMu guards everything below until established is set. After that
	// these fields are fixed.
	handshakeMu sync.Mutex
	established atomic.Bool
	outcome     outcome.Outcome
	machine     handshake.Machine // set if our engine runs the connection
	takeover    *takeover         // set if crypto/tls is to run it
	older       *handover.Older   // set while a client's hello offers earlier versions too
	std         *tls.Conn         // set once crypto/tls has started
	dialed      bool              // by a Dialer, which has already called prepare
	acmeOnly    bool              // the connection carries no data; see [errACMEOnly]
	refused     bool              // the server ended the handshake without a hello of TLS 1.3

	readMu  sync.Mutex
	in      record.Reader
	pending []byte // application data that did not fit the last Read
	readErr error
	useless int // records in a row that carried nothing

	notified atomic.Bool // the peer has sent close_notify

	writeMu     sync.Mutex
	out         record.Writer
	writeErr    error
	ramp        int   // records of application data so far, until they have their full size
	ticketBytes int64 // among the writer's count
	padding     int   // for the next flight
	closeSent   bool
	closeErr    error
	owesUpdate  atomic.Bool                // the peer has asked for a KeyUpdate
	peerAlert   atomic.Pointer[finalError] // set by a reader, which must not wait for writeMu

	closed  atomic.Bool
	writers atomic.Int32 // calls of Write in progress
}

// Server is tls.Server with options.
func Server(conn net.Conn, config *tls.Config, opts ...Option) *Conn {
	return newConn(conn, config, environment.Options(opts), false)
}

// Client is tls.Client with options.
//
// Unlike [Dial] it cannot connect a second time, so it needs a TLS 1.3 server,
// unless the config's MaxVersion is lower.
func Client(conn net.Conn, config *tls.Config, opts ...Option) *Conn {
	return newConn(conn, config, environment.Options(opts), true)
}

var emptyConfig = new(tls.Config)

func newConn(conn net.Conn, config *tls.Config, options *settings.Options, isClient bool) *Conn {
	if config == nil {
		config = emptyConfig
	}
	c := new(Conn)
	c.outcome.Conn = conn
	c.outcome.Endpoint = settings.Endpoint{Options: options, IsClient: isClient, Origin: config, Host: config.ServerName}
	return c
}

func (c *Conn) isClient() bool { return c.outcome.Endpoint.IsClient }

func (c *Conn) options() *settings.Options { return c.outcome.Endpoint.Options }

// version returns that of the connection, or zero until the hellos have settled it.
func (c *Conn) version() uint16 {
	_, h := c.outcome.Progress()
	return h.Version
}

// settings returns those in force. A server may have none until it has seen a hello.
func (c *Conn) settings() *settings.Settings {
	s, _ := c.outcome.Progress()
	return s
}

// Report returns what the handshake negotiated, or how far it got before it
// failed. It waits for a handshake that is running, and does not start one.
func (c *Conn) Report() Report {
	c.handshakeMu.Lock()
	defer c.handshakeMu.Unlock()
	return c.outcome.Report()
}

// ConnectionState returns the details of the connection in crypto/tls's form.
func (c *Conn) ConnectionState() tls.ConnectionState {
	c.handshakeMu.Lock()
	defer c.handshakeMu.Unlock()
	if c.std == nil {
		return c.outcome.State()
	}
	state := c.std.ConnectionState()
	c.takeover.guard.Correct(&state)
	c.outcome.Attach(&state)
	return state
}

// ExportKeyingMaterial returns length bytes from the exporter of RFC 8446,
// Section 7.5. It runs the handshake if that has not yet been done.
func (c *Conn) ExportKeyingMaterial(label string, context []byte, length int) ([]byte, error) {
	if err := c.Handshake(); err != nil {
		return nil, err
	}
	state := c.ConnectionState()
	return state.ExportKeyingMaterial(label, context, length)
}

// OCSPResponse returns the response that the peer stapled, if any.
func (c *Conn) OCSPResponse() []byte { return c.ConnectionState().OCSPResponse }

// VerifyHostname checks that the server's verified chain is valid for host.
func (c *Conn) VerifyHostname(host string) error {
	switch state := c.ConnectionState(); {
	case !c.isClient():
		return errors.New("tls: VerifyHostname called on TLS server connection")
	case !state.HandshakeComplete:
		return errors.New("tls: handshake has not yet been performed")
	case len(state.VerifiedChains) == 0:
		return errors.New("tls: handshake did not verify certificate chain")
	default:
		return state.PeerCertificates[0].VerifyHostname(host)
	}
}

// NetConn returns the underlying connection. Reading or writing it corrupts the stream.
func (c *Conn) NetConn() net.Conn { return c.outcome.Conn }

// LocalAddr is that of the underlying connection.
func (c *Conn) LocalAddr() net.Addr { return c.NetConn().LocalAddr() }

// RemoteAddr is that of the underlying connection.
func (c *Conn) RemoteAddr() net.Addr { return c.NetConn().RemoteAddr() }

// SetDeadline sets both deadlines. They apply to the handshake too.
func (c *Conn) SetDeadline(t time.Time) error { return c.NetConn().SetDeadline(t) }

// SetReadDeadline sets the deadline for Read, which can be tried again after it has passed.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.NetConn().SetReadDeadline(t) }

// SetWriteDeadline sets the deadline for Write. A Write that times out may have
// sent half a record, so all later ones fail too.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.NetConn().SetWriteDeadline(t) }
