package probe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/tlsext"
)

// Options adjust a probe. The zero value probes over TCP with the system's roots.
type Options struct {
	QUIC        bool                   // for a target that is HOST:PORT or an https URL
	ServerName  string                 // the target's host if empty
	ALPN        []string               // none on TCP and "h3" on QUIC if empty
	Roots       *x509.CertPool         // the system's if nil
	CRLs        []*x509.RevocationList // they apply as in pki.VerifyOptions
	PartialCRLs bool                   // lets a certificate pass that none of them covers
	Timeout     time.Duration          // of each handshake; 10 seconds if zero
	Groups      []hybrid.Group         // to look for; if nil, this module's and the other classical ones
	Schemes     []sig.Scheme           // to look for; this module's if nil
	Rate        float64                // connections a second, to all targets together; no limit if zero
	Proxy       *url.URL               // with the scheme http, for CONNECT, or socks5; not for QUIC

	// Require is the policy that an ordinary client must meet, while every chain is trusted.
	// With Enforced the server must also refuse each client below that. See [Result.Met].
	Require  tlsext.Policy
	Enforced bool

	// Certificate is a client's. The server must take it, or with Enforced refuse it if it is below Require.
	Certificate *tls.Certificate

	// Thorough gives MySQL all the hellos that other servers get. It blocks an
	// address after 100 that lead to no login, so by default it gets only one.
	Thorough bool

	firstPause time.Duration // set only by tests
}

// Probe examines each address of the server at addr, which is HOST:PORT or a URL whose scheme is
// https, tls, quic, smtp, imap, pop3, ldap, postgres or mysql. The last six ask for
// TLS in plain text first. If ctx ends early, the verdict is [Inconclusive].
func Probe(ctx context.Context, addr string, opts Options) (result Result) {
	All(ctx, []string{addr}, opts, 1, func(_ int, r Result) { result = r })
	return result
}

// All probes each address, at most concurrency at once. It calls found for each
// as it finishes, one call at a time, with the address's index.
func All(ctx context.Context, addrs []string, opts Options, concurrency int, found func(index int, result Result)) {
	pace := rate.NewLimiter(rate.Inf, 1)
	if opts.Rate > 0 {
		pace.SetLimit(rate.Limit(opts.Rate))
	}
	if opts.Roots == nil {
		// crypto/x509 reads the roots once, and must not find the descriptors used up then.
		// Should it fail anyway, each result says why its chain is not trusted.
		x509.SystemCertPool()
	}
	var mu sync.Mutex
	var running sync.WaitGroup
	slots := make(chan struct{}, max(1, concurrency))
	for i, addr := range addrs {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			result := examine(ctx, addr, opts, pace)
			mu.Lock()
			defer mu.Unlock()
			found(i, result)
		})
	}
	running.Wait()
}
