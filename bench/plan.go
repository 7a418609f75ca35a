package bench

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A Transport carries the handshake.
type Transport string

// The transports.
const (
	TCP  Transport = "tcp"
	QUIC Transport = "quic"
)

// A Mode is a kind of handshake.
type Mode string

// The modes.
const (
	Full    Mode = "full"    // the server sends its chain
	Resumed Mode = "resumed" // a ticket stands in for the chain, with a fresh key exchange
	Mutual  Mode = "mutual"  // both sides send a chain
)

// A Plan asks for one [Row] for each combination of its lists.
type Plan struct {
	Groups       []hybrid.Group  // at least one
	Suites       []ciphers.Suite // if empty, the two sides choose among the built-in ones
	Certificates []*Certificate  // ECDSA P-256 if empty
	Transports   []Transport     // TCP and QUIC if empty
	Modes        []Mode          // Full if empty
	Networks     []Network       // one perfect link if empty

	// Savings apply to every row but the baselines. Without a HelloSize no hello is
	// padded, so each handshake is like a client's first with that server.
	Savings

	// Remote, if set, is measured in the place of Certificates and Networks.
	Remote *Remote

	Handshakes int           // for each row; 50 if zero
	Seed       uint64        // decides loss and jitter, but not keys
	Timeout    time.Duration // of each connection; if zero, 10 s and more on slow networks

	// NoBaseline leaves out the rows for comparison, which have ECDSA P-256
	// certificates: crypto/tls with X25519 and X25519MLKEM768, and our X25519.
	NoBaseline bool

	// Progress, if set, is told how many handshakes of the run are done. Calls do not overlap.
	Progress func(done, total int)
}

// A Remote is a real server, which is sent one handshake at a time.
type Remote struct {
	Addr       string           // host and port
	ServerName string           // the host if empty
	Roots      *x509.CertPool   // the system's if nil
	Client     *tls.Certificate // for Mutual

	// ALPN is http/1.1 on TCP and h3 on QUIC if empty. Only those two are sent
	// a request, HEAD /, to time the first response byte.
	ALPN []string

	Options []tlsext.Option // such as schemes that are not a default
}

const maxHandshakes = 1_000_000

// Validate returns the error with which [Run] would refuse the plan.
func (p *Plan) Validate() error {
	switch {
	case len(p.Groups) == 0:
		return errors.New("bench: the plan has no group")
	case p.Handshakes < 0 || p.Handshakes > maxHandshakes:
		return fmt.Errorf("bench: %d handshakes for each row, want 1 to %d", p.Handshakes, maxHandshakes)
	case p.Timeout < 0:
		return fmt.Errorf("bench: the timeout is %v, want more than zero", p.Timeout)
	case slices.ContainsFunc(p.Certificates, func(c *Certificate) bool { return c == nil || c.scheme == nil }):
		return errors.New("bench: a certificate did not come from GenerateCertificate or UseCertificate")
	case p.Remote != nil && len(p.Certificates)+len(p.Networks) > 0:
		return errors.New("bench: a remote server has its own certificate and network")
	case p.HelloSize != 0 && !slices.Contains(orDefault(p.Transports, QUIC), QUIC):
		return errors.New("bench: only QUIC's hellos are padded, and the plan has no QUIC")
	case p.Remote != nil && p.AnnounceCAs:
		return errors.New("bench: for a remote server, put tlsext.WithAnnouncedCAs in its Options")
	case p.Remote != nil && p.Remote.Client == nil && slices.Contains(p.Modes, Mutual):
		return errors.New("bench: mutual handshakes with a remote server need a client certificate")
	}
	if err := settings.CheckHelloSize(p.HelloSize); err != nil {
		return err
	}
	if _, err := settings.NewSuites(orDefault(p.Suites, ciphers.Default()...)); err != nil {
		return err
	}
	for _, group := range p.Groups {
		if group.KEM == nil || group.Name == "" {
			return fmt.Errorf("bench: group %#04x lacks a name or a KEM", uint16(group.ID))
		}
	}
	for _, t := range p.Transports {
		if t != TCP && t != QUIC {
			return fmt.Errorf("bench: unknown transport %q, want tcp or quic", t)
		}
	}
	for _, m := range p.Modes {
		if m != Full && m != Resumed && m != Mutual {
			return fmt.Errorf("bench: unknown mode %q, want full, resumed or mutual", m)
		}
	}
	for _, n := range p.Networks {
		if err := n.Validate(); err != nil {
			return err
		}
	}
	return nil
}

func orDefault[T any](list []T, defaults ...T) []T {
	if len(list) == 0 {
		return defaults
	}
	return list
}
