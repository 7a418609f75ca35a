package settings

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/netip"
	"slices"

	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
	"github.com/hybridtls/hybridtls/report"
)

// Rules are those of one file, as they stand at the moment.
type Rules interface {
	// NeedSocket reports whether any rule asks about an address or a port.
	NeedSocket() bool

	// Apply adds to a ruling what they ask of a connection.
	Apply(*Ruling, judge.Place)

	// Record takes the report of a handshake, and Records tells whether that would go anywhere.
	Record(report.Report)
	Records() bool
}

// A Ruling is what the operator's rules ask of one connection. The zero value asks nothing.
type Ruling struct {
	Policy    judge.Policy
	Names     []string // of the rule that matches, or of those that might
	Uncertain bool
	Checks    []Check
	Chains    []Chain // of ours, beside the program's
	Anchors   []anchor.ID
	Files     report.RuleFiles

	// Pending is set while a config is only being checked, and has no connection yet.
	// It is then not refused for anything that a rule could cure.
	Pending bool

	host string // the name that a client dials
}

// A Check is a rule's roots, its revocation lists, or both.
type Check struct {
	Files       func() (roots *x509.CertPool, crls []*x509.RevocationList)
	PartialCRLs bool

	HasRoots, HasPostQuantumRoot bool
}

// A Chain is one that a rule gives us.
type Chain struct {
	Pair  *tls.Certificate
	Certs []*x509.Certificate
}

var (
	noRuling Ruling
	pending  = Ruling{Pending: true}
)

// Ruled returns the ruling on the endpoint's connection.
func (e Endpoint) Ruled() *Ruling {
	switch {
	case e.ruling != nil:
		return e.ruling
	case len(e.Options.Rules) > 0: // so that to forget the connection is never the laxer way
		return e.On(nil).ruling
	}
	return &noRuling
}

// Required returns the strictest of the policies of the options and of the rules.
func (e Endpoint) Required() judge.Policy { return max(e.Options.Policy, e.Ruled().Policy) }

// On applies the rules to conn, which is nil if its addresses cannot be known.
func (e Endpoint) On(conn net.Conn) Endpoint { return e.at(judge.Place{Host: e.Host}, conn) }

// Dialing applies them to a client of crypto/tls's, of which at most the name is known.
func (e Endpoint) Dialing(host string) Endpoint {
	return e.at(judge.Place{Host: host, HostUnknown: host == ""}, nil)
}

// AtPublicName returns the endpoint of a client that has reached ECH's public name instead.
// Its rule is still that of the hidden name, but the rule's chain is not for this server.
func (e Endpoint) AtPublicName(name string) Endpoint {
	ruling := *e.Ruled()
	ruling.Chains, ruling.host = nil, name
	e.Host, e.ruling = name, &ruling
	return e
}

// Unconnected returns an endpoint whose ruling is [Ruling.Pending], if it has rules.
func (e Endpoint) Unconnected() Endpoint {
	if len(e.Options.Rules) > 0 {
		e.ruling = &pending
	}
	return e
}

func (e Endpoint) at(place judge.Place, conn net.Conn) Endpoint {
	if len(e.Options.Rules) == 0 {
		return e
	}
	place.Role, place.AddressUnknown = judge.Server, true
	if e.IsClient {
		place.Role = judge.Client
	}
	if conn != nil && slices.ContainsFunc(e.Options.Rules, Rules.NeedSocket) {
		peer, known := AddressOf(Ask(conn.RemoteAddr))
		server := peer
		if known && !e.IsClient {
			server, known = AddressOf(Ask(conn.LocalAddr))
		}
		place.Address, place.Port, place.AddressUnknown = peer.Addr(), server.Port(), !known
	}
	e.ruling = &Ruling{host: place.Host}
	for _, rules := range e.Options.Rules {
		rules.Apply(e.ruling, place)
	}
	return e
}

// Ask returns the result of a connection's LocalAddr or RemoteAddr, or nil if that panics.
// crypto/tls hardly calls them, so a program's own kind of net.Conn may lack them.
func Ask(method func() net.Addr) net.Addr {
	defer func() { _ = recover() }()
	return method()
}

// AddressOf returns the IP address and the port of one end of a connection. A Unix socket is known to have none.
func AddressOf(addr net.Addr) (_ netip.AddrPort, known bool) {
	switch addr := addr.(type) {
	case nil:
		return netip.AddrPort{}, false
	case *net.UnixAddr:
		return netip.AddrPort{}, true
	case interface{ AddrPort() netip.AddrPort }:
		return addr.AddrPort(), addr.AddrPort().Port() != 0
	}
	parsed, err := netip.ParseAddrPort(addr.String())
	return parsed, err == nil
}

// HasRoots reports whether a rule has the peer's chain verified, whatever the program does.
func (r *Ruling) HasRoots() bool {
	return slices.ContainsFunc(r.Checks, func(c Check) bool { return c.HasRoots })
}

// hasClassicalRoots reports whether a rule would refuse every post-quantum chain.
func (r *Ruling) hasClassicalRoots() bool {
	return slices.ContainsFunc(r.Checks, func(c Check) bool { return c.HasRoots && !c.HasPostQuantumRoot })
}
