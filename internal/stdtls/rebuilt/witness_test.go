package rebuilt_test

import (
	"bytes"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"strings"
	"time"
)

// An entry is one thing that a program has seen.
type entry struct {
	round      int
	key, value string
	afterAlert bool
}

func (e entry) String() string { return fmt.Sprintf("%s = %s in round %d", e.key, e.value, e.round) }

// A side is one end of a scenario's connections, and keeps the trace of all that its program sees.
type side struct {
	scenario           *scenario
	isClient, onEngine bool
	config             *tls.Config

	writes                                   []int
	buffer                                   int
	sessionEvents, lateParameters, earlyData bool // for QUIC

	trace                []entry
	conn                 net.Conn
	contexts             []context.Context // that the callbacks of this handshake have got
	afterAlert           bool
	randCalls, timeCalls int
}

func (d *side) String() string {
	if d.isClient {
		return "client"
	}
	return "server"
}

func (d *side) note(key string, value any) {
	d.trace = append(d.trace, entry{d.scenario.round, key, describe(value), d.afterAlert})
}

// describe tells nil from empty, and names a certificate in the place of its bytes.
func describe(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case *x509.Certificate:
		return v.Subject.CommonName
	case []byte:
		if len(v) > 100 {
			if cert, err := x509.ParseCertificate(v); err == nil {
				return describe(cert)
			}
		}
	}
	list := reflect.ValueOf(value)
	if list.Kind() != reflect.Slice {
		return fmt.Sprint(value)
	}
	if list.IsNil() {
		return "nil"
	}
	text := "{"
	for i := range list.Len() {
		text += describe(list.Index(i).Interface()) + ","
	}
	return text + "}"
}

// noteFields notes every exported field, so that one which a Go release adds is compared too.
func (d *side) noteFields(key string, structure any) {
	for f, value := range reflect.ValueOf(structure).Fields() {
		switch {
		case !f.IsExported():
		case f.Name == "Conn":
			d.note(key+".Conn", value.Interface() == d.conn)
		case f.Name == "TLSUnique":
			d.note(key+".TLSUnique", value.Len())
		default:
			d.note(key+"."+f.Name, value.Interface())
		}
	}
}

var errCallback = errors.New("the callback says no")

func (d *side) noteError(key string, err error) {
	d.note(key+".isNil", err == nil)
	if err == nil {
		return
	}
	d.note(key+".is", []bool{err == io.EOF, err == errCallback, errors.Is(err, errCallback), errors.Is(err, net.ErrClosed)})
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		d.note(key+".verification", fmt.Sprintf("%T %s", failed.Err, describe(failed.UnverifiedCertificates)))
	}
	if rejection, ok := errors.AsType[*tls.ECHRejectionError](err); ok {
		d.note(key+".retry", rejection.RetryConfigList)
	}
	if remote, ok := errors.AsType[*net.OpError](err); ok && remote.Op == "remote error" {
		cause := remote.Err
		for errors.Unwrap(cause) != nil {
			cause = errors.Unwrap(cause)
		}
		d.note(key+".remote", cause)
	}
	code, ok := errors.AsType[tls.AlertError](err)
	if d.scenario.quic {
		d.note(key+".alert", code)
	}
	d.note(key+".AlertError", ok)
	d.note(key+".text", err)
}

// A fate is how a callback ends.
type fate func() error

func (s *scenario) fate() fate {
	switch {
	case s.oneIn(25):
		err := pick[error](s, errCallback, errCallback, tls.AlertError(49))
		return func() error { return err }
	case s.oneIn(150) && !s.quic: // crypto/tls runs QUIC's callbacks where nobody could recover
		return func() error {
			s.panicked = true
			panic(errCallback)
		}
	}
	return func() error { return nil }
}

type contextKey struct{}

var marked = context.WithValue(context.Background(), contextKey{}, "marked")

func (d *side) noteContext(key string, ctx context.Context) {
	d.note(key+".Context", []any{ctx.Value(contextKey{}), ctx.Err()})
	d.contexts = append(d.contexts, ctx)
}

// noteSupport notes what a SupportsCertificate says of each certificate.
func (d *side) noteSupport(key string, supports func(*tls.Certificate) error) {
	var answers []bool
	for _, list := range [][]tls.Certificate{certificates().usual[:6], certificates().odd[:4]} {
		for i := range list {
			answers = append(answers, supports(&list[i]) == nil)
		}
	}
	d.note(key+".SupportsCertificate", answers)
}

func helloCallback[T any](d *side, key string, result T, end fate) func(*tls.ClientHelloInfo) (T, error) {
	return func(hello *tls.ClientHelloInfo) (T, error) {
		d.noteFields(key, *hello)
		d.noteContext(key, hello.Context())
		d.noteSupport(key, hello.SupportsCertificate)
		return result, end()
	}
}

func (d *side) getClientCertificate(result *tls.Certificate, end fate) func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	return func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		const key = "GetClientCertificate"
		d.noteFields(key, *request)
		d.noteContext(key, request.Context())
		d.noteSupport(key, request.SupportsCertificate)
		return result, end()
	}
}

func (d *side) verifyPeer(end fate) func([][]byte, [][]*x509.Certificate) error {
	return func(sent [][]byte, chains [][]*x509.Certificate) error {
		d.note("VerifyPeerCertificate", []any{sent, chains})
		if d.scenario.uselessChain {
			return nil
		}
		return end()
	}
}

func (d *side) verifyState(key string, end fate) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		d.noteFields(key, state)
		if d.scenario.signerFails {
			return nil
		}
		return end()
	}
}

const ourEntry = "(the engine's)"

func (d *side) noteSession(key string, state *tls.SessionState) {
	extra := ""
	for _, entry := range state.Extra {
		if bytes.HasPrefix(entry, []byte("hybridtls")) {
			entry = []byte(ourEntry)
		}
		extra += string(entry)
	}
	d.note(key+".Extra", extra)
	d.note(key+".EarlyData", state.EarlyData)
}

// tickets returns callbacks that either encrypt a session, or keep it and give out its number.
func (d *side) tickets(encrypt bool, endWrap, endUnwrap fate) (
	func(tls.ConnectionState, *tls.SessionState) ([]byte, error), func([]byte, tls.ConnectionState) (*tls.SessionState, error),
) {
	var keys tls.Config
	kept := make(map[string][]byte)
	wrap := func(state tls.ConnectionState, session *tls.SessionState) (ticket []byte, err error) {
		d.noteFields("WrapSession", state)
		d.noteSession("WrapSession", session)
		if err := endWrap(); err != nil {
			return nil, err
		}
		if session.Extra = append(session.Extra, []byte("wrapped")); encrypt {
			return keys.EncryptTicket(state, session)
		}
		name := rand.Text()
		kept[name], err = session.Bytes()
		return []byte(name), err
	}
	unwrap := func(ticket []byte, state tls.ConnectionState) (session *tls.SessionState, err error) {
		d.noteFields("UnwrapSession", state)
		if err := endUnwrap(); err != nil {
			return nil, err
		}
		if encoded := kept[string(ticket)]; encoded != nil {
			session, err = tls.ParseSessionState(encoded)
		} else {
			session, err = keys.DecryptTicket(ticket, state)
		}
		if session != nil {
			d.noteSession("UnwrapSession", session)
		}
		return session, err
	}
	return wrap, unwrap
}

// Read makes a side a config's Rand.
func (d *side) Read(b []byte) (int, error) {
	d.randCalls++
	return rand.Read(b)
}

func (d *side) now() time.Time {
	d.timeCalls++
	return time.Now().Add(d.scenario.skew)
}

type watchedSigner struct {
	crypto.Signer
	side  *side
	fails bool
}

func (k *watchedSigner) Sign(random io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	k.side.note("Sign", fmt.Sprintf("%T %T %v", k.Signer, opts, opts.HashFunc()))
	k.side.note("Sign.Rand", random == io.Reader(k.side))
	if k.fails {
		return nil, errors.New("the token is locked")
	}
	return k.Signer.Sign(random, digest, opts)
}

type watchedCache struct {
	side     *side
	sessions map[string]*tls.ClientSessionState
}

func (c *watchedCache) Get(key string) (*tls.ClientSessionState, bool) {
	c.side.note("Get", key)
	return c.sessions[key], c.sessions[key] != nil
}

func (c *watchedCache) Put(key string, session *tls.ClientSessionState) {
	c.side.note("Put", []any{key, session == nil})
	if _, state, _ := session.ResumptionState(); state != nil {
		c.side.noteSession("Put", state)
	}
	c.sessions[key] = session
}

type watchedLog struct {
	side  *side
	fails bool // and never panics, which would leave a lock of crypto/tls's held
}

func (l *watchedLog) Write(line []byte) (int, error) {
	label, rest, _ := strings.Cut(string(line), " ")
	if l.side.note("KeyLog."+label, len(rest)); !l.fails || label == "CLIENT_EARLY_TRAFFIC_SECRET" {
		return len(line), nil
	}
	return 0, errors.New("the disk is full")
}
