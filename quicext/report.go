package quicext

import (
	"crypto/tls"
	"crypto/x509"
	"slices"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/internal/handover"
	"github.com/hybridtls/hybridtls/internal/outcome"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/report"
	"github.com/hybridtls/hybridtls/tlsext"
)

// Report returns what conn's handshake has negotiated so far.
func Report(conn *quic.Conn) tlsext.Report {
	state := conn.ConnectionState()
	r := ReportOf(&state.TLS)
	r.RemoteAddr, r.EarlyData = conn.RemoteAddr().String(), state.Used0RTT
	return r
}

// ReportOf returns the report behind the state of a QUIC connection, such as
// the TLS field of an HTTP/3 request or response.
//
// A request that is served in 0-RTT precedes the end of the handshake, so both of
// its verdicts are false.
//
// Where crypto/tls ran the handshake, the state is all that there is. The report
// then has no sizes or duration, its role is inferred from the peer's certificate,
// and only an observer gets every reason for a classical group.
func ReportOf(state *tls.ConnectionState) tlsext.Report {
	if r, ok := tlsext.ReportOf(state); ok || state == nil {
		return r
	}
	o := outcome.Outcome{Complete: state.HandshakeComplete}
	o.Settings = settings.Settings{
		Options: settings.Build[tlsext.Option](nil), QUIC: true, IsClient: peerIsServer(state),
		Config: &tls.Config{ClientAuth: tls.VerifyClientCertIfGiven}, // VerifiedChains tells whether there was a check
	}
	handover.Guard{}.Record(&o, state)
	r := o.Report()
	if o.Complete && !r.PostQuantumKeyExchange {
		if r.WhyClassical = report.Undetermined; !handover.HasGroup(tls.X25519MLKEM768) {
			r.WhyClassical = report.DisabledByGODEBUG
		}
	}
	return r
}

// peerIsServer infers the role, which a state does not have, from the peer's certificate.
func peerIsServer(state *tls.ConnectionState) bool {
	if len(state.PeerCertificates) == 0 {
		return false
	}
	leaf := state.PeerCertificates[0]
	named := leaf.VerifyHostname(state.ServerName) == nil
	if len(state.VerifiedChains) > 0 && state.ServerName != "" {
		return named // as a client would have checked
	}
	return named || !slices.Contains(leaf.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
}
