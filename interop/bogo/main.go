// Command bogo is the shim through which BoGo, BoringSSL's protocol suite,
// drives the engine. See README.md.
//
// The suite's runner starts it once for each case. It connects to the runner on
// loopback, does what its flags say, and prints any error for the runner to judge.
package main

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"
)

// Exit statuses that the runner tells apart.
const (
	statusFailed  = 1 // which a case may expect
	statusSkipped = 89
	statusBroken  = 90 // which no case expects
)

// skip ends a case that needs what the engine lacks.
func skip(reason string) {
	fmt.Fprintln(os.Stderr, reason)
	os.Exit(statusSkipped)
}

// broken ends a case as failed, even one that expects an error.
func broken(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "shim: "+format+"\n", args...)
	os.Exit(statusBroken)
}

func must[T any](value T, err error) T {
	if err != nil {
		broken("%v", err)
	}
	return value
}

// A shim is what the connections of one case share.
type shim struct {
	cache     lastSession
	ticketKey [32]byte
	clock     time.Time
}

func main() {
	if slices.Contains(os.Args, "-is-handshaker-supported") {
		fmt.Println("No")
		return
	}
	s := &shim{clock: time.Now()}
	for round := range 1 + parseFlags(os.Args[1:], 0).number("resume-count") {
		f := parseFlags(os.Args[1:], round)
		if err := s.run(f); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(statusFailed)
		}
		s.clock = s.clock.Add(time.Duration(f.number("resumption-delay")) * time.Second)
	}
}

// A conn is a connection over records or over the runner's stand-in for QUIC.
type conn interface {
	io.ReadWriter
	Handshake() error
	CloseWrite() error
	ConnectionState() tls.ConnectionState
}

func (s *shim) run(f *flags) error {
	host := "127.0.0.1"
	if f.has("ipv6") {
		host = "::1"
	}
	socket := must(net.Dial("tcp", net.JoinHostPort(host, f.text("port")))).(*net.TCPConn)
	defer func() { // closing with bytes unread would reset the connection, and lose our alert
		socket.CloseWrite()
		io.Copy(io.Discard, socket)
		socket.Close()
	}()
	must(socket.Write(binary.LittleEndian.AppendUint64(nil, uint64(f.number("shim-id")))))

	s.cache.stored = false
	c, err := s.handshake(socket, f)
	if err != nil {
		checkFailure(err, f)
		return err
	}
	checkHandshake(c, f)
	if err := converse(c, f); err != nil {
		return err
	}
	return s.cache.check(f)
}

// converse answers each byte with its complement, until the runner closes.
func converse(c conn, f *flags) error {
	if size := f.number("export-keying-material"); size > 0 {
		var context []byte
		if f.has("use-export-context") {
			context = []byte(f.text("export-context"))
		}
		state := c.ConnectionState()
		if _, err := c.Write(must(state.ExportKeyingMaterial(f.text("export-label"), context, size))); err != nil {
			return err
		}
	}
	if q, ok := c.(*quicConn); f.has("shim-writes-first") && !(ok && q.greeted) {
		if _, err := io.WriteString(c, greeting); err != nil {
			return err
		}
	}
	if f.has("shim-shuts-down") {
		err := c.CloseWrite()
		if err == nil && f.has("check-close-notify") {
			_, err = io.Copy(io.Discard, c)
		}
		return err
	}
	buf := make([]byte, 16<<10)
	if size := f.number("read-size"); size > 0 {
		buf = buf[:size]
	}
	for {
		n, err := c.Read(buf)
		if errors.Is(err, io.EOF) {
			c.CloseWrite() // the runner may have gone
			return nil
		}
		if err != nil {
			return err
		}
		if _, err := c.Write(complement(buf[:n])); err != nil {
			return err
		}
	}
}

const greeting = "hello"

func complement(b []byte) []byte {
	for i := range b {
		b[i] ^= 0xff
	}
	return b
}

// lastSession is a cache that offers the latest session to any server.
type lastSession struct {
	session *tls.ClientSessionState
	stored  bool // by the present connection
}

func (l *lastSession) Get(string) (*tls.ClientSessionState, bool) { return l.session, l.session != nil }

func (l *lastSession) Put(_ string, session *tls.ClientSessionState) {
	l.session, l.stored = session, session != nil
}

func (l *lastSession) check(f *flags) error {
	switch {
	case f.has("server"):
	case f.has("expect-no-session") && l.stored:
		return errors.New("shim: a session was stored")
	case f.has("expect-ticket-renewal") && !l.stored:
		return errors.New("shim: no session was stored")
	case f.has("expect-ticket-supports-early-data") && l.stored:
		if _, state, _ := l.session.ResumptionState(); !state.EarlyData {
			return errors.New("shim: the ticket does not allow early data")
		}
	}
	return nil
}
