package probe

import (
	"cmp"
	"time"

	"github.com/hybridtls/hybridtls/internal/buildinfo"
	"github.com/hybridtls/hybridtls/report"
)

// A Verdict judges a server's key exchange alone.
type Verdict string

// The verdicts.
const (
	PostQuantum  Verdict = "post-quantum"
	Classical    Verdict = "classical"
	Intolerant   Verdict = "intolerant"   // small hellos pass just before and after large ones fail
	Unreachable  Verdict = "unreachable"  // nothing there speaks TLS
	Inconclusive Verdict = "inconclusive" // the probe could not tell, even after waiting
)

// A Step is how far a server has come, with its key exchange or with its own certificates.
type Step string

// The steps.
const (
	StepUnknown   Step = "unknown"
	StepClassical Step = "classical"
	StepOffers    Step = "offers"   // a client that can be post-quantum is
	StepEnforces  Step = "enforces" // and any other is refused
)

// A Result is what a probe has found. Its text can contain the server's own.
type Result struct {
	Host      string  `json:"host"` // the target, without any path or credentials
	Transport string  `json:"transport"`
	Verdict   Verdict `json:"verdict"`
	Summary   string  `json:"summary"`   // the verdict's cause, in plain words
	NextStep  string  `json:"next_step"` // what to do about it

	// What the server picks when it is offered everything. Before TLS 1.3, Group
	// may also be "dhe" or "rsa".
	Version      string        `json:"version,omitempty"`
	Group        string        `json:"group,omitempty"`
	Signature    string        `json:"signature,omitempty"`
	Retried      bool          `json:"retried"`
	WhyClassical report.Reason `json:"why_classical,omitempty"`

	// Groups and Signatures are what it accepts in TLS 1.3. Untested names the
	// groups, schemes, versions and shapes of hello about which nothing is known.
	Groups     []string `json:"groups"`
	Signatures []string `json:"signatures"`
	Untested   []string `json:"untested,omitempty"`

	// Hellos tells, for each shape of hello that is known, whether it gets
	// through: "small", "large", and on TCP "split_segments" and "split_records".
	Hellos map[string]bool `json:"hellos"`

	// Chain is the one that the server presents when it is offered everything.
	Chain      []Certificate `json:"chain"`
	ChainBytes int           `json:"chain_bytes"`
	Trusted    bool          `json:"trusted"` // it verifies, and the server has proved that it holds its key

	// Findings are worth knowing, and do not change the verdict.
	Findings []string `json:"findings"`

	Time        time.Time `json:"time,omitzero"` // at which the probe began
	ToolVersion string    `json:"tool_version"`
	Address     string    `json:"address,omitempty"`     // of the one machine that was probed
	ServerName  string    `json:"server_name,omitempty"` // if the options named one

	// Versions are all that it accepts, the newest first, as in "TLS 1.2".
	Versions []string `json:"versions"`

	ClientCertificateRequested bool `json:"client_certificate_requested"`

	// PostQuantumAuthentication reports whether the server signed a handshake with
	// the key of Chain, and that signature and those of the chain were post-quantum.
	// Whether the chain is trusted is a separate matter.
	PostQuantumAuthentication bool `json:"post_quantum_authentication"`

	// OtherChains are those that it presents to clients that offer less.
	OtherChains [][]Certificate `json:"other_chains"`

	// OtherChainsTrusted is to each of OtherChains what Trusted is to Chain.
	OtherChainsTrusted []bool `json:"other_chains_trusted,omitempty"`

	// TrustAnchors are those that it lists. Their chains are among the ones above.
	TrustAnchors []TrustAnchor `json:"trust_anchors,omitempty"`

	// Addresses has all that answered, if the name has several. Address is then the worst of them.
	// Mixed is set if one address has given different answers to like hellos.
	Addresses []string `json:"addresses,omitempty"`
	Mixed     bool     `json:"mixed,omitempty"`

	// Required is the name of the policy that was asked for, or "verdict-only" if only that had to
	// be post-quantum. Met reports whether that is proved, and Unmet gives each reason why not.
	Required string   `json:"required"`
	Enforced bool     `json:"enforcement_required"`
	Met      bool     `json:"met"`
	Unmet    []string `json:"unmet,omitempty"`

	KeyExchangeStep Step `json:"key_exchange_step"`
	CertificateStep Step `json:"certificate_step"`

	// Changes is nil until [Baseline.Compare] fills it.
	Changes []Change `json:"changes,omitzero"`
}

// A TrustAnchor is a root by whose ID a client can ask for a chain.
type TrustAnchor struct {
	ID     string `json:"id"`
	SHA256 string `json:"sha256"` // of the leaf that it then gets; empty if it gets none
}

// Requirement returns what was required, in plain words.
func (r *Result) Requirement() string {
	text := map[string]string{
		"require-kex":   "a post-quantum key exchange, with trusted chains",
		"require-all":   "a post-quantum key exchange and post-quantum certificates, with trusted chains",
		"require-cnsa2": "only the algorithms of CNSA 2.0, with trusted chains",
	}[r.Required]
	if r.Enforced {
		text += ", and the refusal of any weaker client"
	}
	return cmp.Or(text, "a post-quantum verdict on the key exchange")
}

// A Certificate is one link of a chain that the server sent.
type Certificate struct {
	Subject     string    `json:"subject"`
	Key         string    `json:"key"`
	Signature   string    `json:"signature"`
	PostQuantum bool      `json:"post_quantum"` // both the key and the signature
	Bytes       int       `json:"bytes"`
	NotAfter    time.Time `json:"not_after"`

	NotBefore time.Time `json:"not_before,omitzero"`
	KeyBits   int       `json:"key_bits,omitempty"` // of an RSA or ECDSA key
	SHA256    string    `json:"sha256"`             // of the whole certificate, in lower-case hexadecimal
	Serial    string    `json:"serial"`             // in hexadecimal, as OpenSSL prints it
	Issuer    string    `json:"issuer"`
	Names     []string  `json:"names"` // the alternative names
}

func newResult(host string) Result {
	return Result{
		Host: host, Transport: "tcp", Time: time.Now().UTC().Truncate(time.Second),
		ToolVersion: cmp.Or(buildinfo.Version(buildinfo.Own(), buildinfo.Module), "(unknown)"),
		Groups:      []string{}, Signatures: []string{}, Versions: []string{}, Findings: []string{},
		Hellos: make(map[string]bool), Chain: []Certificate{}, OtherChains: [][]Certificate{},
	}
}
