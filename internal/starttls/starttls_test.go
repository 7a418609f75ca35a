package starttls

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

// scripted is a server whose reads give its lines, one at a time.
type scripted struct {
	net.Conn
	lines []string
	heard bytes.Buffer
}

func (s *scripted) LocalAddr() net.Addr         { return &net.TCPAddr{IP: net.IPv6loopback} }
func (s *scripted) Write(p []byte) (int, error) { return s.heard.Write(p) }

func (s *scripted) Read(p []byte) (int, error) {
	if len(s.lines) == 0 {
		return 0, io.EOF
	}
	n := copy(p, s.lines[0])
	if s.lines[0] = s.lines[0][n:]; s.lines[0] == "" {
		s.lines = s.lines[1:]
	}
	return n, nil
}

func mysqlGreeting(capabilities string) string {
	return "\x16\x00\x00\x00" + "\x0a8.4.0\x00" + "\x01\x00\x00\x00" + "12345678\x00" + capabilities
}

func ldapResult(code string) string {
	return "\x30\x0c\x02\x01\x01\x78\x07\x0a\x01" + code + "\x04\x00\x04\x00"
}

// agreeing has, for each protocol, what a server says that agrees, and how the client's request ends.
var agreeing = map[string]struct {
	lines []string
	heard string
}{
	"smtp":     {[]string{"220-mail.example\r\n220 ESMTP\r\n", "250-mail.example\r\n250 STARTTLS\r\n", "220 go ahead\r\n"}, "EHLO [IPv6:::1]\r\nSTARTTLS\r\n"},
	"imap":     {[]string{"* OK ready\r\n", "* CAPABILITY IMAP4rev1\r\ntls ok begin\r\n"}, "tls STARTTLS\r\n"},
	"pop3":     {[]string{"+OK\r\n", "+OK begin\r\n"}, "STLS\r\n"},
	"ldap":     {[]string{"\x30\x84\x00\x00\x00\x10\x02\x01\x01\x78\x84\x00\x00\x00\x07\x0a\x01\x00\x04\x00\x04\x00"}, "1466.20037"},
	"postgres": {[]string{"S"}, "\x04\xd2\x16\x2f"},
	"mysql":    {[]string{mysqlGreeting("\xff\xff")}, "\x2d" + strings.Repeat("\x00", 23)},
}

func TestAgreement(t *testing.T) {
	for _, p := range Protocols {
		script := agreeing[p.Name]
		whole := strings.Join(script.lines, "")
		var singleBytes []string
		for i := range len(whole) {
			singleBytes = append(singleBytes, whole[i:i+1])
		}
		for _, lines := range [][]string{append([]string{}, script.lines...), singleBytes} {
			server := &scripted{lines: lines}
			if err := p.Upgrade(t.Context(), server); err != nil || !strings.HasSuffix(server.heard.String(), script.heard) {
				t.Errorf("%s in %d pieces: sent %q, and got %v", p.Name, len(lines), &server.heard, err)
			}
		}
		injected := append([]string{}, script.lines...)
		injected[len(injected)-1] += "250 forged\r\n"
		if err := p.Upgrade(t.Context(), &scripted{lines: injected}); !errors.Is(err, ErrEarlyText) {
			t.Errorf("%s with text after its agreement: %v", p.Name, err)
		}
		if got := Recognize([]byte(whole)); p.Greets != (got == p) {
			t.Errorf("%s was recognized as %v", p.Name, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, test := range []struct {
		protocol string
		want     error
		lines    []string
	}{
		{"smtp", ErrTurnedAway, []string{"421 too many connections\r\n"}},
		{"smtp", ErrNotOffered, []string{"220 old SMTP\r\n", "500 what?\r\n"}},
		{"smtp", ErrNotOffered, []string{"220 ESMTP\r\n", "250 hello\r\n", "503 not advertised\r\n"}},
		{"smtp", ErrTurnedAway, []string{"220 ESMTP\r\n", "250 hello\r\n", "454 not now\r\n"}},
		{"smtp", nil, []string{"220\r\n", "250-hello\r\n250-STARTTLS\r\n250\r\n", "220\r\n"}},
		{"smtp", ErrTurnedAway, []string{"220 ESMTP\r\n", "250-hello\r\n250 StartTLS\r\n", "554 not for you\r\n"}},
		{"smtp", ErrBrokeOff, []string{"220 ESMTP\r\n"}},
		{"smtp", ErrBrokeOff, []string{"220-wait for it\r\n"}},
		{"smtp", ErrBrokeOff, []string{"220 ESMTP\r\n", "250 hello\r\n", "2200\r\n"}},
		{"imap", ErrTurnedAway, []string{"* OK ready\r\n", "tls NO [UNAVAILABLE] later\r\n"}},
		{"pop3", ErrTurnedAway, []string{"+OK\r\n", "-ERR [SYS/TEMP] later\r\n"}},
		{"smtp", ErrTooLong, []string{strings.Repeat("220-more\r\n", 2000), "220 end\r\n"}},
		{"imap", ErrNotOffered, []string{"* PREAUTH welcome\r\n", "tls OK\r\n"}},
		{"imap", ErrNotOffered, []string{"* OK ready\r\n", "tls OKAY\r\n"}},
		{"imap", ErrTurnedAway, []string{"* BYE full\r\n"}},
		{"imap", ErrTooLong, []string{"* OK " + strings.Repeat("x", MaxBytes)}},
		{"pop3", ErrNotOffered, []string{"+OK\r\n", "-ERR no\r\n"}},
		{"pop3", io.EOF, []string{"+OK\r\n"}},
		{"ldap", ErrNotOffered, []string{ldapResult("\x02")}},
		{"ldap", ErrTurnedAway, []string{ldapResult("\x33")}},
		{"ldap", ErrTooLong, []string{"\x30\x84\xff\xff\xff\xff"}},
		{"postgres", ErrNotOffered, []string{"N"}},
		{"postgres", ErrTurnedAway, []string{"Ecould not fork"}},
		{"mysql", ErrNotOffered, []string{mysqlGreeting("\xff\xf7")}},
		{"mysql", ErrTurnedAway, []string{"\x0b\x00\x00\x00\xff\x10\x04Too many"}},
	} {
		if err := Named(test.protocol).Upgrade(t.Context(), &scripted{lines: test.lines}); !errors.Is(err, test.want) {
			t.Errorf("%s: want %q, got %v", test.protocol, test.want, err)
		}
	}
}

func TestOtherProtocols(t *testing.T) {
	const ssh = "SSH-2.0-\x1b[2J\r\n"
	for _, p := range Protocols {
		err := p.Upgrade(t.Context(), &scripted{lines: []string{ssh}})
		if foreign, ok := errors.AsType[ForeignError](err); !ok || string(foreign.Greeting) != ssh || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%s: %q", p.Name, err)
		}
	}
	for _, greeting := range []string{ssh, "220 (vsFTPd 3.0.3)\r\n", "HTTP/1.1 400 Bad Request\r\n", ""} {
		if p := Recognize([]byte(greeting)); p != nil {
			t.Errorf("%q was taken for %s", greeting, p.Name)
		}
	}
}

func TestSilenceEndsWithTheContext(t *testing.T) {
	client, server := net.Pipe()
	defer server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := Named("smtp").Upgrade(ctx, client); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}

func FuzzUpgrade(f *testing.F) {
	for i, p := range Protocols {
		f.Add(uint8(i), strings.Join(agreeing[p.Name].lines, ""))
	}
	f.Fuzz(func(t *testing.T, which uint8, said string) {
		server := &scripted{lines: []string{said}}
		if err := Protocols[int(which)%len(Protocols)].Upgrade(t.Context(), server); err == nil && server.heard.Len() == 0 {
			t.Errorf("%q was taken for an agreement before we had asked", said)
		}
	})
}
