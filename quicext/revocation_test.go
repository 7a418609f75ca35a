package quicext_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/quic-go/quic-go"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// liveLists returns an option whose lists revoke what its second result is given.
func liveLists(h *pki.Hierarchy) (tlsext.Option, func(...*x509.Certificate)) {
	var lists atomic.Pointer[[]*x509.RevocationList]
	revoke := func(certs ...*x509.Certificate) {
		lists.Store(new(testpki.Lists([]*tls.Certificate{&h.Root, h.Issuer()}, certs...)))
	}
	revoke()
	return tlsext.WithCRLSource(func() []*x509.RevocationList { return *lists.Load() }), revoke
}

// 0-RTT data leaves before any callback can judge the server, so the session must not be offered.
func TestNoEarlyDataForARevokedServer(t *testing.T) {
	h, cache := ecdsaPKI(), newCache()
	lists, revoke := liveLists(h)
	client, server := configs(h)
	client.ClientSessionCache = cache
	client = Must(quicext.ClientConfig(client, lists))
	listening := socket(t)
	echo(listening, ext(server), &quic.Config{Allow0RTT: true})
	dial := func() (*quic.Conn, error) {
		return socket(t).DialEarly(t.Context(), listening.Conn.LocalAddr(), client, nil)
	}
	for _, early := range []bool{false, true} {
		conn := Must(dial())
		cache.wait(t)
		<-conn.HandshakeComplete()
		WantEqual(t, "0-RTT", conn.ConnectionState().Used0RTT, early)
	}
	revoke(h.Server.Leaf)
	_, err := dial() // with keys for 0-RTT, this would return before the server has answered
	WantEqual(t, "the dial fails on the list", errors.As(err, new(pki.RevokedError)), true)
}

func TestRenewedClientGetsIn(t *testing.T) {
	h, cache := ecdsaPKI(), newCache()
	lists, revoke := liveLists(h)
	client, server := configs(h)
	server.ClientAuth = tls.RequireAndVerifyClientCert
	server = Must(quicext.ServerConfig(server, lists))
	client.ClientSessionCache, client.Certificates = cache, []tls.Certificate{h.Client}
	connect(t, client, server)
	cache.wait(t)
	revoke(h.Client.Leaf)
	client = client.Clone()
	client.Certificates = []tls.Certificate{testpki.Leaf("renewed", sig.ECDSAP256(), h.Issuer())}
	_, _, err := try(t, client, server)
	WantEqual(t, "error", err, nil)
}
