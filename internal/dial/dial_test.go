package dial

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func TestProxies(t *testing.T) {
	for scheme, serve := range map[string]func(net.Conn){
		"http": func(conn net.Conn) {
			r := Must(http.ReadRequest(bufio.NewReader(conn)))
			status := map[bool]string{true: "200 OK", false: "407 Who"}[r.Header.Get("Proxy-Authorization") == "Basic YTpzZWNyZXQ="]
			io.WriteString(conn, "HTTP/1.1 "+status+"\r\n\r\nhello "+r.Host)
		},
		"socks5": func(conn net.Conn) {
			buffer := make([]byte, 99)
			conn.Read(buffer)
			conn.Write([]byte{5, 2})
			if n, _ := conn.Read(buffer); string(buffer[:n]) != "\x01\x01a\x06secret" {
				conn.Write([]byte{1, 1})
				return
			}
			conn.Write([]byte{1, 0})
			n, _ := conn.Read(buffer)
			io.WriteString(conn, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00hello "+string(buffer[5:n-2])+":25")
		},
	} {
		addr := AcceptAll(t, Loopback(t), serve)
		conn := Must(TCP(t.Context(), Must(ParseProxy(scheme+"://a:secret@"+addr)), "mail.invalid:25"))
		if said := string(Must(io.ReadAll(conn.(*net.TCPConn)))); said != "hello mail.invalid:25" {
			t.Errorf("%s: the server said %q", scheme, said)
		}
		conn.Close()
		_, err := TCP(t.Context(), Must(ParseProxy(scheme+"://b:secret@"+addr)), "mail.invalid:25")
		if !errors.As(err, new(ProxyError)) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", scheme, err)
		}
	}
	for _, text := range []string{"", "proxy:8080", "ftp://a", "http://a:1/secret@b"} {
		if _, err := ParseProxy(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestFirst(t *testing.T) {
	const mute, fails, answers = 1, 2, 3
	try := func(ctx context.Context, a netip.AddrPort) (uint16, bool) {
		if a.Port() == mute {
			<-ctx.Done()
		}
		return a.Port(), a.Port() == answers
	}
	at := func(port uint16) netip.AddrPort { return netip.AddrPortFrom(netip.IPv6Loopback(), port) }
	discarded := make(chan uint16, 1)
	if got := First(t.Context(), []netip.AddrPort{at(mute), at(fails), at(answers)}, try, func(port uint16) { discarded <- port }); got != answers || <-discarded != mute {
		t.Errorf("got %d", got)
	}
	if got := First(t.Context(), []netip.AddrPort{at(fails), at(4)}, try, nil); got != fails {
		t.Errorf("got %d where none answers", got)
	}
}
