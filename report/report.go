// Package report describes what one handshake negotiated, and why, if it was
// not post-quantum. Reports come from tlsext, httpext, grpcext and quicext.
package report

import "log/slog"

// A Report is the record of one handshake, finished or failed. A field is empty
// if the handshake did not get as far as settling it. It holds no secret.
//
// ServerName, PeerSubject, PeerNames and Error can contain text that the peer chose.
// encoding/json and log/slog escape it; escape it yourself anywhere else.
// Each is cut to 2,048 bytes.
type Report struct {
	Transport   string `json:"transport"` // "tcp" for any stream, or "quic"
	Version     string `json:"version"`   // as in "TLS 1.3"
	Group       string `json:"group"`
	CipherSuite string `json:"cipher_suite"`

	// Signature is the scheme with which the server proved its identity, in this
	// handshake or in the one that was resumed. Where crypto/tls ran the
	// handshake and does not tell the scheme, it is only "rsa" or "ecdsa".
	Signature       string `json:"signature"`
	ClientSignature string `json:"client_signature,omitempty"`

	ALPN      string `json:"alpn"`
	Resumed   bool   `json:"resumed"`
	Retried   bool   `json:"retried"`              // the server asked for another key share
	EarlyData bool   `json:"early_data,omitempty"` // QUIC's 0-RTT was accepted

	// PostQuantumKeyExchange reports whether a recording of the connection is
	// safe from a future quantum computer. If not, WhyClassical gives the reason.
	PostQuantumKeyExchange bool   `json:"post_quantum_key_exchange"`
	WhyClassical           Reason `json:"why_classical"`

	// PostQuantumAuthentication reports whether every handshake signature and
	// every signature of each chain was post-quantum, in both directions, and
	// the peer's chain was verified. If not, WhyClassicalAuthentication gives the reason.
	PostQuantumAuthentication  bool   `json:"post_quantum_authentication"`
	WhyClassicalAuthentication Reason `json:"why_classical_authentication"`

	// BytesSent and BytesReceived count the handshake without session tickets:
	// whole records on TCP, and the contents of CRYPTO frames on QUIC.
	BytesSent     int64 `json:"bytes_sent"`
	BytesReceived int64 `json:"bytes_received"`

	// DurationMS is the length of the handshake in milliseconds, from the start
	// of the dial where tlsext dialled.
	DurationMS float64 `json:"duration_ms"`

	Role       string `json:"role"` // ours: "client" or "server"
	RemoteAddr string `json:"remote_addr,omitempty"`
	LocalAddr  string `json:"local_addr,omitempty"`
	ServerName string `json:"server_name,omitempty"`
	DialedName string `json:"dialed_name,omitempty"` // a client's ServerName, even if that is an IP address
	Program    string `json:"program,omitempty"`     // the base name of our executable
	Host       string `json:"host,omitempty"`        // the name of our machine

	// Policy is the one that judged the handshake, and Rule names the rule that matched.
	// If a condition could not be known, it names all that might, and RuleUncertain is set.
	Policy        string `json:"policy,omitempty"`
	Rule          string `json:"rule,omitempty"`
	RuleUncertain bool   `json:"rule_uncertain,omitempty"`

	// RuleFiles tells whether two handshakes were held to the same files.
	RuleFiles RuleFiles `json:"rule_files,omitzero"`

	// Ratings let a handshake that succeeded be judged again, under any policy.
	Ratings Ratings `json:"ratings,omitzero"`

	// These describe the certificate that the peer sent. Beside an error they are only
	// what it claimed to be, and otherwise they are empty until it has proved its key. PeerNames has the first 16 alternative
	// names, and PeerSerial is in hexadecimal.
	PeerSubject string   `json:"peer_subject,omitempty"`
	PeerNames   []string `json:"peer_names,omitempty"`
	PeerSerial  string   `json:"peer_serial,omitempty"`

	// ECHAccepted is set if the handshake went on from an Encrypted Client Hello.
	// ECHKEM names the KEM that hid that, unless crypto/tls ran the handshake.
	// PostQuantumECH is set if that KEM is post-quantum and the handshake finished.
	ECHAccepted    bool   `json:"ech_accepted,omitempty"`
	ECHKEM         string `json:"ech_kem,omitempty"`
	PostQuantumECH bool   `json:"post_quantum_ech,omitempty"`

	// TrustAnchor is the ID by which the client asked for the server's chain, if it did.
	// AvailableTrustAnchors are those that the server listed, with the one that it prefers first.
	TrustAnchor           string   `json:"trust_anchor,omitempty"`
	AvailableTrustAnchors []string `json:"available_trust_anchors,omitempty"`

	// Engine is "hybridtls", or "crypto/tls" if the connection was handed to it.
	Engine string `json:"engine"`

	// Redialed is set if the server turned down TLS 1.3 on a first connection.
	Redialed bool `json:"redialed,omitempty"`

	// OfferedGroups and OfferedSignatures are the client's lists, with unknown
	// code points in hexadecimal. A server keeps the first 64 of each.
	OfferedGroups     []string `json:"offered_groups,omitempty"`
	OfferedSignatures []string `json:"offered_signatures,omitempty"`

	// Messages lists the handshake's messages in order. It is empty where
	// crypto/tls ran the handshake.
	Messages []Message `json:"messages,omitempty"`

	// Error says why the handshake failed. It is empty after a success.
	Error string `json:"error,omitempty"`

	// Err is the error itself, for errors.Is and errors.As. JSON leaves it out.
	Err error `json:"-"`
}

// Ratings are each "classical", "post-quantum" or "cnsa2", or empty if there was nothing to rate.
type Ratings struct {
	KeyExchange string `json:"key_exchange,omitempty"` // the group and the cipher suite
	Past        string `json:"past,omitempty"`         // the weakest key exchange of a resumed session's earlier handshakes
	Own         string `json:"own,omitempty"`          // our chain
	Peer        string `json:"peer,omitempty"`         // the peer's, which may also be "unverified"

	// Spare is set if we may hold another chain that the peer could take, which a stricter policy would prefer.
	Spare bool `json:"spare,omitempty"`
}

// RuleFiles are digests of the names of a rule's files, as the rule writes them. Each is empty if it has none.
type RuleFiles struct {
	Trust string `json:"trust,omitempty"` // its roots and revocation lists
	Chain string `json:"chain,omitempty"`
}

// A Message is the size of one handshake message, without the transport's framing.
type Message struct {
	Name  string `json:"name"`
	From  string `json:"from"` // "client" or "server"
	Bytes int    `json:"bytes"`
}

// LogValue makes a report a group of attributes with the names of its JSON
// fields. It leaves out empty text and the list of messages. It gives
// what we offered as a client only where that helps to explain a failure or a classical group.
func (r Report) LogValue() slog.Value {
	attrs := make([]slog.Attr, 0, 32)
	text := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	text("transport", r.Transport)
	text("role", r.Role)
	text("remote_addr", r.RemoteAddr)
	text("local_addr", r.LocalAddr)
	text("server_name", r.ServerName)
	text("dialed_name", r.DialedName)
	text("program", r.Program)
	text("host", r.Host)
	text("policy", r.Policy)
	text("rule", r.Rule)
	if r.RuleUncertain {
		attrs = append(attrs, slog.Bool("rule_uncertain", true))
	}
	text("peer_subject", r.PeerSubject)
	if len(r.PeerNames) > 0 {
		attrs = append(attrs, slog.Any("peer_names", r.PeerNames))
	}
	text("peer_serial", r.PeerSerial)
	text("version", r.Version)
	text("group", r.Group)
	text("cipher_suite", r.CipherSuite)
	text("signature", r.Signature)
	text("client_signature", r.ClientSignature)
	text("trust_anchor", r.TrustAnchor)
	text("alpn", r.ALPN)
	text("engine", r.Engine)
	attrs = append(attrs,
		slog.Bool("resumed", r.Resumed),
		slog.Bool("retried", r.Retried),
		slog.Bool("post_quantum_key_exchange", r.PostQuantumKeyExchange),
		slog.Bool("post_quantum_authentication", r.PostQuantumAuthentication),
		slog.Int64("bytes_sent", r.BytesSent),
		slog.Int64("bytes_received", r.BytesReceived),
		slog.Float64("duration_ms", r.DurationMS))
	if rated := r.Ratings; rated != (Ratings{}) {
		attrs = append(attrs, slog.Group("ratings", "key_exchange", rated.KeyExchange, "past", rated.Past, "own", rated.Own, "peer", rated.Peer, "spare", rated.Spare))
	}
	if files := r.RuleFiles; files != (RuleFiles{}) {
		attrs = append(attrs, slog.Group("rule_files", "trust", files.Trust, "chain", files.Chain))
	}
	if r.EarlyData {
		attrs = append(attrs, slog.Bool("early_data", true))
	}
	if r.ECHAccepted {
		attrs = append(attrs, slog.Bool("ech_accepted", true), slog.String("ech_kem", r.ECHKEM), slog.Bool("post_quantum_ech", r.PostQuantumECH))
	}
	if r.Redialed {
		attrs = append(attrs, slog.Bool("redialed", true))
	}
	text("why_classical", string(r.WhyClassical))
	text("why_classical_authentication", string(r.WhyClassicalAuthentication))
	if (r.Role == "server" || !r.PostQuantumKeyExchange) && len(r.OfferedGroups) > 0 {
		attrs = append(attrs, slog.Any("offered_groups", r.OfferedGroups))
	}
	if (r.Role == "server" || r.Error != "") && len(r.OfferedSignatures) > 0 {
		attrs = append(attrs, slog.Any("offered_signatures", r.OfferedSignatures))
	}
	text("error", r.Error)
	return slog.GroupValue(attrs...)
}
