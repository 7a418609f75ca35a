// Package starttls speaks the plain text with which some protocols lead up to a
// TLS handshake. It sends no credentials, and keeps nothing of what it reads.
package starttls

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"regexp"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/safetext"
)

// A Protocol is one way of asking for TLS.
type Protocol struct {
	Name   string // which is also the scheme of its URLs
	Port   string
	Greets bool // the server speaks first

	greeting *regexp.Regexp
	ask      func(*dialogue) error

	// Leave is set if the server holds it against a client's address that a connection ends after
	// the handshake. It says enough, over TLS, to be turned away in good order.
	Leave func(io.ReadWriter) error

	// Mediate is set if a plain client and a server with TLS do not agree without help. It returns what to pass on from each.
	Mediate func(client io.ReadWriter, server io.Reader) (fromClient, fromServer io.Reader)
}

// Protocols are all that there are.
var Protocols = []*Protocol{
	{Name: "smtp", Port: "25", Greets: true, greeting: regexp.MustCompile(`^[245]\d\d[ \r-]`), ask: askSMTP},
	{Name: "imap", Port: "143", Greets: true, greeting: regexp.MustCompile(`(?i)^\* (OK|PREAUTH|BYE)\b`), ask: askIMAP},
	{Name: "pop3", Port: "110", Greets: true, greeting: regexp.MustCompile(`^(\+OK|-ERR)\b`), ask: askPOP3},
	{Name: "ldap", Port: "389", ask: askLDAP},
	{Name: "postgres", Port: "5432", ask: askPostgres, Mediate: mediatePostgres},
	{Name: "mysql", Port: "3306", Greets: true, greeting: regexp.MustCompile(`(?s)^.[\x00-\x03]\x00\x00(\x0a\d|\x{FFFD})`), ask: askMySQL, Leave: leaveMySQL}, // U+FFFD matches 0xff
}

// Named returns the protocol of that name, or nil.
func Named(name string) *Protocol {
	for _, p := range Protocols {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// ftp greets with the codes of SMTP.
var ftp = regexp.MustCompile(`(?i)^\d+[ -].*(ftpd?\b|ftp-|filezilla)`)

// Recognize returns the protocol whose servers begin with these bytes, or nil.
func Recognize(greeting []byte) *Protocol {
	if ftp.Match(greeting) && !bytes.Contains(greeting, []byte("SMTP")) {
		return nil
	}
	for _, p := range Protocols {
		if p.Greets && p.greeting.Match(greeting) {
			return p
		}
	}
	return nil
}

// MaxBytes limits all that a server may say before the handshake.
const MaxBytes = 16 << 10

var (
	// ErrNotOffered means that the server speaks the protocol, and has no TLS.
	ErrNotOffered = errors.New("the server does not offer TLS")

	// ErrTurnedAway means that the server speaks the protocol, and will not serve us now.
	ErrTurnedAway = errors.New("the server turned us away")

	// ErrBrokeOff means that the server greeted us, and then did not say whether it has TLS.
	ErrBrokeOff = errors.New("the server greeted us, and did not finish the dialogue")

	// ErrEarlyText means that the server agreed and then went on in plain text,
	// which is what an injection looks like (RFC 7457, Section 2.2).
	ErrEarlyText = errors.New("plain text came where the handshake should begin")

	// ErrTooLong means that the server has passed [MaxBytes].
	ErrTooLong = fmt.Errorf("the server said more than %d bytes before the handshake", MaxBytes)
)

// isAnswer reports whether err tells what the server has said.
func isAnswer(err error) bool {
	_, foreign := errors.AsType[ForeignError](err)
	answers := []error{ErrNotOffered, ErrTurnedAway, ErrEarlyText, ErrTooLong}
	return foreign || slices.ContainsFunc(answers, func(answer error) bool { return errors.Is(err, answer) })
}

// A ForeignError means that the server speaks some other protocol.
type ForeignError struct{ Greeting []byte }

func (e ForeignError) Error() string {
	return fmt.Sprintf("the server speaks another protocol, and says %q", safetext.Cut(string(e.Greeting), 80))
}

// Upgrade takes conn to the point at which the next byte is the client's hello.
// It gives up when ctx ends, and conn is then of no further use.
func (p *Protocol) Upgrade(ctx context.Context, conn net.Conn) error {
	stop := context.AfterFunc(ctx, func() { conn.SetDeadline(time.Unix(1, 0)) })
	limited := &io.LimitedReader{R: conn, N: MaxBytes}
	d := &dialogue{conn: conn, Reader: textproto.NewReader(bufio.NewReader(limited))}
	err := p.converse(d)
	switch {
	case !stop():
		err = ctx.Err()
	case limited.N == 0:
		err = ErrTooLong
	case err == nil && d.R.Buffered() > 0: // what comes later fails as a record
		err = ErrEarlyText
	}
	if d.greeted && err != nil && !isAnswer(err) {
		err = fmt.Errorf("%w: %w", ErrBrokeOff, err)
	}
	if err != nil {
		return fmt.Errorf("asking for TLS in %s: %w", p.Name, err)
	}
	return nil
}

func (p *Protocol) converse(d *dialogue) error {
	if p.Greets {
		// A greeting may come in pieces, so wait for a line's end or for enough to tell.
		const enough = len("* PREAUTH")
		for start := d.unread(); len(start) < enough && !bytes.HasSuffix(start, []byte("\r\n")); start = d.unread() {
			if _, err := d.R.Peek(len(start) + 1); err != nil {
				return err
			}
		}
		if !p.greeting.Match(d.unread()) {
			return ForeignError{d.unread()}
		}
		d.greeted = true
	}
	return p.ask(d)
}

type dialogue struct {
	conn    net.Conn
	greeted bool // in the right protocol, though perhaps not to the end
	*textproto.Reader
}

func (d *dialogue) say(text string) error {
	_, err := io.WriteString(d.conn, text)
	return err
}

func (d *dialogue) unread() []byte {
	waiting, _ := d.R.Peek(d.R.Buffered())
	return waiting
}

// saying adds the server's own words to an error.
func saying(err error, words string) error {
	return fmt.Errorf("%w, and says %q", err, safetext.Cut(words, 200))
}
