package quicext

import (
	"crypto/tls"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
	"github.com/hybridtls/hybridtls/tlsext"
)

// Report returns what conn's handshake has negotiated so far.
//
// Where crypto/tls ran a handshake with 0-RTT data, it does not tell how the ticket
// was made, so the key exchange is reported as "undetermined".
func Report(conn *quic.Conn) tlsext.Report {
	state := conn.ConnectionState()
	r := reportOf(&state.TLS, state.Used0RTT)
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
// and only an observer gets every reason for a classical group. Nor does the
// state show whether there was 0-RTT data, or how its ticket was made, so the key
// exchange of a resumed connection is reported as "undetermined".
func ReportOf(state *tls.ConnectionState) tlsext.Report { return reportOf(state, true) }

func reportOf(state *tls.ConnectionState, mayHaveEarlyData bool) tlsext.Report {
	if r, ok := tlsext.ReportOf(state); ok || state == nil {
		return r
	}
	return handover.ReportOf(state, handover.Transport{QUIC: true, EarlyData: mayHaveEarlyData})
}
