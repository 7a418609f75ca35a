package starttls

import (
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"strings"
)

// askSMTP follows RFC 3207, Section 4.
func askSMTP(d *dialogue) error {
	for _, step := range []struct {
		command string
		success int
		refusal error
	}{
		{"", 220, ErrTurnedAway},
		{"EHLO " + addressLiteral(d.conn.LocalAddr()) + "\r\n", 250, ErrTurnedAway},
		{"STARTTLS\r\n", 220, ErrNotOffered},
	} {
		if step.command != "" {
			if err := d.say(step.command); err != nil {
				return err
			}
		}
		_, _, err := d.ReadResponse(step.success)
		if reply, refused := errors.AsType[*textproto.Error](err); refused {
			const temporary, unknownCommand, notImplemented = 4, 500, 502
			switch {
			case reply.Code/100 == temporary:
				step.refusal = ErrTurnedAway
			case reply.Code == unknownCommand || reply.Code == notImplemented:
				step.refusal = ErrNotOffered
			}
			return saying(step.refusal, fmt.Sprint(reply.Code, " ", reply.Msg))
		}
		if err != nil {
			return err
		}
	}
	return nil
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
		case beginsWith(line, "* BYE"):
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
		if err == nil && !beginsWith(line, "+OK") {
			return saying(refusal, line)
		}
		return err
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
