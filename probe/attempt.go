package probe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A hello is one way of greeting the server.
type hello struct {
	options    []tlsext.Option
	curves     []tls.CurveID
	maxVersion uint16
	split      func(record []byte) [][]byte // into separate writes
}

// An answer is what came of a hello.
type answer struct {
	ok       bool // the server got as far as showing its chain
	untested bool // this build cannot send such a hello
	report   tlsext.Report
	chain    []*x509.Certificate
	err      error
}

// try runs one handshake, without verification. One that fails only because the
// server wants a client certificate still counts.
func (p *prober) try(h hello) answer {
	ctx, cancel := context.WithTimeout(p.ctx, p.Timeout)
	defer cancel()
	var mu sync.Mutex // QUIC's callbacks run on its own goroutine
	var a answer
	config := &tls.Config{
		ServerName: p.ServerName, NextProtos: p.ALPN, CurvePreferences: h.curves, MaxVersion: h.maxVersion, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			mu.Lock()
			defer mu.Unlock()
			a.ok, a.chain = true, state.PeerCertificates
			return nil
		},
	}
	options := append(slices.Clip(h.options), tlsext.WithObserver(func(r tlsext.Report) {
		mu.Lock()
		defer mu.Unlock()
		a.report = r
	}))
	var err error
	if p.QUIC {
		err = p.dialQUIC(ctx, config, options)
	} else {
		err = p.dialTCP(ctx, config, options, h.split)
	}
	mu.Lock()
	defer mu.Unlock()
	a.err, a.untested = err, errors.Is(err, quicext.ErrNotHooked)
	return a
}

// smallestDatagram fits every path that can carry QUIC (RFC 9000, Section 14).
// quic-go's default does not fit an MTU of 1280.
const smallestDatagram = 1200

func (p *prober) dialQUIC(ctx context.Context, config *tls.Config, options []tlsext.Option) error {
	config, err := quicext.ClientConfig(config, options...)
	if err != nil {
		return err
	}
	conn, err := quic.DialAddr(ctx, p.addr, config, &quic.Config{HandshakeIdleTimeout: p.Timeout, InitialPacketSize: smallestDatagram})
	if err != nil {
		return err
	}
	const http3NoError = 0x100
	return conn.CloseWithError(http3NoError, "")
}

func (p *prober) dialTCP(ctx context.Context, config *tls.Config, options []tlsext.Option, split func([]byte) [][]byte) error {
	dialer := tlsext.Dialer{Config: config, Options: options}
	dialer.NetDialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return &splitConn{conn, split}, err
	}
	conn, err := dialer.DialContext(ctx, "tcp", p.addr)
	if err != nil {
		return err
	}
	conn.Close()
	return nil
}

// A splitConn sends its first write in pieces, with a pause so that they arrive apart.
type splitConn struct {
	net.Conn
	split func([]byte) [][]byte
}

func (c *splitConn) Write(p []byte) (int, error) {
	split := c.split
	if split == nil {
		return c.Conn.Write(p)
	}
	c.split = nil
	for i, piece := range split(p) {
		if i > 0 {
			time.Sleep(100 * time.Millisecond)
		}
		if _, err := c.Conn.Write(piece); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// inSegments cuts a record as TCP does on a path with a small MTU.
func inSegments(record []byte) [][]byte { return slices.Collect(slices.Chunk(record, 1200)) }

// inRecords turns one record into two, and sends them together.
func inRecords(record []byte) [][]byte {
	header, payload := record[:3], record[5:]
	var out []byte
	for half := range slices.Chunk(payload, len(payload)/2+1) {
		out = slices.Concat(out, header, []byte{byte(len(half) >> 8), byte(len(half))}, half)
	}
	return [][]byte{out}
}
