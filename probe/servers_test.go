package probe_test

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/probe"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

var (
	ecdsaPKI  = Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: sig.ECDSAP256()}))
	falconPKI = Must(pki.NewHierarchy(pki.HierarchyOptions{Intermediate: true}))
	rsaPKI    = sync.OnceValue(func() *pki.Hierarchy { return Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: sig.RSAPSS256()})) })
)

func serve(t testing.TB, handle func(net.Conn)) string {
	return AcceptAll(t, Must(net.Listen("tcp", "127.0.0.1:0")), handle)
}

func config(edit func(*tls.Config)) *tls.Config {
	c := &tls.Config{Certificates: []tls.Certificate{ecdsaPKI.Server}}
	if edit != nil {
		edit(c)
	}
	return c
}

func std(edit func(*tls.Config)) func(net.Conn) {
	return func(conn net.Conn) { io.Copy(io.Discard, tls.Server(conn, config(edit))) }
}

func ours(edit func(*tls.Config), opts ...tlsext.Option) func(net.Conn) {
	return func(conn net.Conn) { io.Copy(io.Discard, tlsext.Server(conn, config(edit), opts...)) }
}

type replayed struct {
	io.Reader
	inner
}

type inner struct{ net.Conn }

// middlebox judges a connection by its first read, and says nothing to one that it drops.
func middlebox(passes func(first []byte) bool, next func(net.Conn)) func(net.Conn) {
	return filter(passes, next, silent)
}

// closing is a middlebox that closes what it drops.
func closing(passes func(first []byte) bool, next func(net.Conn)) func(net.Conn) {
	return filter(passes, next, func(net.Conn) {})
}

func filter(passes func(first []byte) bool, next, drop func(net.Conn)) func(net.Conn) {
	return func(conn net.Conn) {
		first := make([]byte, 1<<16)
		n, _ := conn.Read(first)
		if n < 5 || !passes(first[:n]) {
			drop(conn)
			return
		}
		next(replayed{io.MultiReader(strings.NewReader(string(first[:n])), conn), inner{conn}})
	}
}

func recordSize(b []byte) int { return 5 + int(b[3])<<8 + int(b[4]) }

// limited closes each connection, counted from 1, that admits does not let through.
func limited(admits func(n int64) bool, next func(net.Conn)) func(net.Conn) {
	var count atomic.Int64
	return func(conn net.Conn) {
		if admits(count.Add(1)) {
			next(conn)
		}
	}
}

// mute closes where its server would send an alert, as some stacks do.
type mute struct{ net.Conn }

func (m mute) Write(p []byte) (int, error) {
	if p[0] == 21 {
		return 0, m.Close()
	}
	return m.Conn.Write(p)
}

// garbled spoils all that its server writes after the first record.
type garbled struct{ net.Conn }

func (g garbled) Write(p []byte) (int, error) {
	spoiled := slices.Clone(p)
	for i := recordSize(p); i < len(p); i++ {
		spoiled[i]++
	}
	return g.Conn.Write(spoiled)
}

// smtp says its lines, one for each that it hears, and then hands over.
func smtp(next func(net.Conn), lines ...string) func(net.Conn) {
	return func(conn net.Conn) {
		heard := bufio.NewReader(conn)
		for i, line := range lines {
			if i > 0 {
				heard.ReadString('\n')
			}
			io.WriteString(conn, line+"\r\n")
		}
		next(conn)
	}
}

func silent(conn net.Conn) { io.Copy(io.Discard, conn) }

func curves(ids ...tls.CurveID) func(*tls.Config) {
	return func(c *tls.Config) { c.CurvePreferences = ids }
}

func versions(oldest, newest uint16) func(*tls.Config) {
	return func(c *tls.Config) { c.MinVersion, c.MaxVersion = oldest, newest }
}

func finds(r probe.Result, text string) bool {
	return strings.Contains(strings.Join(r.Findings, "\n"), text)
}
