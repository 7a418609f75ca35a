package starttls

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// askSMTP follows RFC 3207, Section 4.
func askSMTP(d *dialogue) error {
	greeting, err := d.readReply()
	if err != nil {
		return err
	}
	if greeting.code != 220 {
		return greeting.refusal(ErrTurnedAway)
	}
	extensions, err := d.command("EHLO " + addressLiteral(d.conn.LocalAddr()))
	if err != nil {
		return err
	}
	if extensions.code != 250 {
		return extensions.refusal(ErrTurnedAway)
	}
	// A device on the path may hide the extension and pass the command, so ask in any case.
	agreement, err := d.command("STARTTLS")
	switch {
	case err != nil || agreement.code == 220:
		return err
	case slices.ContainsFunc(extensions.lines, func(line string) bool { return beginsWith(line, "STARTTLS") }):
		return agreement.refusal(ErrTurnedAway) // it has TLS, though not for us
	}
	return agreement.refusal(ErrNotOffered)
}

// A reply is that of an SMTP server.
type reply struct {
	code  int
	lines []string
}

// replyLine lets a last line end after its code (RFC 5321, Section 4.2), which net/textproto does not.
var replyLine = regexp.MustCompile(`^(\d{3})(?:([ -])(.*))?$`)

func (d *dialogue) readReply() (r reply, err error) {
	for {
		line, err := d.ReadLine()
		if err != nil {
			return r, err
		}
		parts := replyLine.FindStringSubmatch(line)
		if parts == nil {
			return r, saying(errors.New("the server's reply is not SMTP's"), line)
		}
		r.lines = append(r.lines, parts[3])
		if parts[2] != "-" {
			r.code, err = strconv.Atoi(parts[1])
			return r, err
		}
	}
}

func (d *dialogue) command(line string) (reply, error) {
	if err := d.say(line + "\r\n"); err != nil {
		return reply{}, err
	}
	return d.readReply()
}

// refusal returns the meaning of a code that has one by itself, and otherwise the given one.
func (r reply) refusal(meaning error) error {
	const temporary, unknownCommand, notImplemented = 4, 500, 502
	switch {
	case r.code/100 == temporary:
		meaning = ErrTurnedAway
	case r.code == unknownCommand || r.code == notImplemented:
		meaning = ErrNotOffered
	}
	return saying(meaning, fmt.Sprint(r.code, " ", strings.Join(r.lines, " ")))
}

// addressLiteral names a client that has no domain (RFC 5321, Section 4.1.3).
func addressLiteral(addr net.Addr) string {
	tcp, ok := addr.(*net.TCPAddr)
	switch {
	case !ok:
		return "localhost"
	case tcp.IP.To4() == nil:
		return "[IPv6:" + tcp.IP.String() + "]"
	}
	return "[" + tcp.IP.String() + "]"
}

// askIMAP follows RFC 9051, Section 6.2.1.
func askIMAP(d *dialogue) error {
	line, err := d.ReadLine()
	switch {
	case err != nil:
		return err
	case beginsWith(line, "* PREAUTH"): // after which the command is not allowed
		return saying(ErrNotOffered, line)
	case !beginsWith(line, "* OK"):
		return saying(ErrTurnedAway, line)
	}
	if err := d.say("tls STARTTLS\r\n"); err != nil {
		return err
	}
	for {
		switch line, err := d.ReadLine(); {
		case err != nil:
			return err
		case beginsWith(line, "tls OK"):
			return nil
		case beginsWith(line, "* BYE"), beginsWith(line, "tls NO [UNAVAILABLE]"):
			return saying(ErrTurnedAway, line)
		case !beginsWith(line, "*"):
			return saying(ErrNotOffered, line)
		}
	}
}

// askPOP3 follows RFC 2595, Section 4.
func askPOP3(d *dialogue) error {
	expectOK := func(refusal error) error {
		line, err := d.ReadLine()
		switch {
		case err != nil || beginsWith(line, "+OK"):
			return err
		case beginsWith(line, "-ERR [SYS/TEMP]"): // RFC 3206
			return saying(ErrTurnedAway, line)
		}
		return saying(refusal, line)
	}
	if err := expectOK(ErrTurnedAway); err != nil {
		return err
	}
	if err := d.say("STLS\r\n"); err != nil {
		return err
	}
	return expectOK(ErrNotOffered)
}

// beginsWith compares whole words, in any case.
func beginsWith(line, words string) bool {
	return strings.HasPrefix(strings.ToUpper(line)+" ", strings.ToUpper(words)+" ")
}
