package testenv

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// Resolve has a mock on loopback answer every look-up until the test ends. It gives names
// their IPv4 addresses. The test must not run in parallel with others.
func Resolve(t testing.TB, names map[string][]string) {
	mock, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	usual := net.DefaultResolver
	t.Cleanup(func() { mock.Close(); net.DefaultResolver = usual })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", mock.LocalAddr().String())
	}}
	go func() {
		packet := make([]byte, 1500)
		for n, asker, err := mock.ReadFrom(packet); err == nil; n, asker, err = mock.ReadFrom(packet) {
			var query dnsmessage.Message
			query.Unpack(packet[:n])
			reply := dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true}, Questions: query.Questions}
			for _, q := range query.Questions {
				for _, ip := range names[strings.TrimSuffix(q.Name.String(), ".")] {
					if q.Type == dnsmessage.TypeA {
						record := &dnsmessage.AResource{A: netip.MustParseAddr(ip).As4()}
						reply.Answers = append(reply.Answers, dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: record})
					}
				}
			}
			packed, _ := reply.Pack()
			mock.WriteTo(packed, asker)
		}
	}()
}
