package quicext

import (
	"crypto/tls"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/internal/handover"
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
	return handover.ReportOf(state, true)
}
