package report

// A Reason is a short code for why a handshake was not post-quantum. Codes keep
// their meaning, and later releases may add more.
type Reason string

// Reasons for a classical key exchange. The first two explain classical
// authentication as well.
const (
	PeerTLS12          Reason = "peer_tls12"
	ConfigTLS12        Reason = "config_tls12"
	ConfigNoHybrid     Reason = "config_no_hybrid"
	PeerNoHybrid       Reason = "peer_no_hybrid"
	NoCommonHybrid     Reason = "no_common_hybrid"
	PeerChoseClassical Reason = "peer_chose_classical"
	DisabledByGODEBUG  Reason = "godebug"
	BrokenGroup        Reason = "broken_group"
	Undetermined       Reason = "undetermined"
)

// Reasons for classical authentication. The last also explains a key exchange
// whose 0-RTT data had only such a session's key.
const (
	OwnCertificate   Reason = "own_certificate"
	PeerCertificate  Reason = "peer_certificate"
	PeerNoSignature  Reason = "peer_no_signature"
	PeerUnverified   Reason = "peer_unverified"
	ClassicalSession Reason = "classical_session"
)

// NotCNSA2 stands in either field after a refusal by the policy of that name. The
// algorithms may have been post-quantum all the same.
const NotCNSA2 Reason = "not_cnsa2"

// Unconfirmed stands in either field if the algorithms were post-quantum, but
// crypto/tls ran the handshake and did not tell whether it finished.
const Unconfirmed Reason = "unconfirmed"

var explanations = map[Reason]string{
	PeerTLS12:          "the peer does not speak TLS 1.3, and earlier versions have no post-quantum algorithms",
	ConfigTLS12:        "our own MaxVersion rules out TLS 1.3, and earlier versions have no post-quantum algorithms",
	ConfigNoHybrid:     "our own list of groups or CurvePreferences has no post-quantum group",
	PeerNoHybrid:       "the client offered no post-quantum group",
	NoCommonHybrid:     "the peer has none of our post-quantum groups",
	PeerChoseClassical: "we offered a post-quantum group, and the server chose a classical one",
	DisabledByGODEBUG:  "crypto/tls ran this handshake, and GODEBUG or an old go line in go.mod has turned its post-quantum groups off",
	BrokenGroup:        "the group's would-be post-quantum part is broken, as SIKE is, so it is only as strong as its curve",
	Undetermined:       "crypto/tls ran this QUIC handshake and does not tell what was offered, or how the ticket of its 0-RTT data was made",
	Unconfirmed:        "the algorithms were post-quantum, but crypto/tls ran this handshake and does not tell whether it finished",
	NotCNSA2:           "CNSA 2.0 allows only MLKEM1024, ML-DSA-87 throughout each chain, and TLS_AES_256_GCM_SHA384",
	OwnCertificate:     "our own certificate chain has a classical key or signature",
	PeerCertificate:    "the peer's certificate chain has a classical key or signature",
	PeerNoSignature:    "the peer accepts none of our post-quantum signatures",
	PeerUnverified:     "the peer's certificate chain was not verified",
	ClassicalSession:   "the resumed session comes from a handshake that is not known to be fully post-quantum",
}

// Explain returns the reason in plain words, or "" for the empty reason.
func (r Reason) Explain() string {
	if words, ok := explanations[r]; ok {
		return words
	}
	return string(r)
}
