package summary

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/rules"
	"github.com/hybridtls/hybridtls/report"
)

// An Answer says whether a change can be made without refusing anybody.
type Answer string

const (
	Yes        Answer = "yes"
	No         Answer = "no"
	CannotTell Answer = "cannot tell"
)

// A Trial is the dry run of one change.
type Trial struct {
	Question string `json:"question"`
	Answer   Answer `json:"answer"`

	// These are by the name of the rule, which is "" where none matches, and then by reason.
	// Refused includes a client that would get in only without its certificate.
	Refused map[string]Tally[report.Reason] `json:"refused,omitempty"`
	Unknown map[string]Tally[report.Reason] `json:"unknown,omitempty"`

	try func(*report.Report) outcome
}

// An outcome is the answer for one handshake.
type outcome struct {
	answer Answer
	rule   string
	reason report.Reason
}

func (t *Trial) note(entries *int, o outcome, peer string) {
	byRule := &t.Unknown
	if o.answer == No {
		byRule = &t.Refused
	}
	if *byRule == nil {
		*byRule = make(map[string]Tally[report.Reason])
	}
	tally := (*byRule)[o.rule]
	tally.add(entries, kept(o.reason), peer)
	(*byRule)[o.rule] = tally
}

// The reasons that only a trial gives.
const (
	refusedBefore   report.Reason = "refused_before"
	otherTrust      report.Reason = "other_trust"
	otherChain      report.Reason = "other_chain"
	noOffer         report.Reason = "offer_not_logged"
	lacksLeafScheme report.Reason = "lacks_leaf_scheme"
	lacksCAScheme   report.Reason = "lacks_ca_scheme"
)

// Explain is [report.Reason.Explain] for the reasons of a trial too.
func Explain(reason report.Reason) string {
	return cmp.Or(map[report.Reason]string{
		refusedBefore:   "a policy refused this peer, so the log does not show how its handshake would have ended",
		otherTrust:      "the log was made with other roots or lists in the rule, or none, and has no chains to check against these",
		otherChain:      "the log was made with another cert in the rule, or none, and does not show which roots the peer has",
		noOffer:         "the log does not have all the schemes that the client offered",
		lacksLeafScheme: "the client does not offer the scheme of the chain's key",
		lacksCAScheme:   "the client does not offer a scheme that a CA of the chain signs with, though it may know that one for certificates",
	}[reason], reason.Explain())
}

// Enforce returns the trial of a floor and a file of rules, as they would apply now. Without a file, each program keeps its rules.
func Enforce(question string, floor judge.Policy, file *rules.File, now time.Time) *Trial {
	return &Trial{Question: question, try: func(r *report.Report) outcome {
		if file == nil {
			return tryPolicy(r, floor, floor)
		}
		match := file.Rules.Match(placeOf(r), now)
		least, names := match.Policy, []string(nil)
		for _, i := range match.Rules {
			least, names = min(least, file.Rules.List[i].Policy), append(names, file.Rules.List[i].Name)
		}
		if match.Uncertain { // here, but perhaps not for the program
			least = min(least, file.Rules.Policy)
		}
		o := tryPolicy(r, max(floor, least), max(floor, match.Policy))
		o.rule = strings.Join(names, ", ")

		// Other files can cure a chain or spoil it, but they leave the key exchange as it is.
		files, f := file.AddDigests(report.RuleFiles{}, match), logged(r)
		switch {
		case o.answer == No && tryPolicy(r, judge.RequireKeyExchange, judge.RequireKeyExchange).answer == No, o.answer == Yes && r.Error != "":
		case files.Trust != r.RuleFiles.Trust && f.Peer != judge.None:
			o.answer, o.reason = CannotTell, otherTrust
		case files.Chain != r.RuleFiles.Chain && f.Own != judge.None && (f.IsClient || mayOffer(r.OfferedSignatures, mayBePostQuantum) || o.answer == Yes):
			o.answer, o.reason = CannotTell, otherChain
		}
		return o
	}}
}

// tryPolicy judges a handshake under a policy that is known to lie between two.
func tryPolicy(r *report.Report, least, most judge.Policy) outcome {
	refusal := func(f judge.Facts, policy judge.Policy) report.Reason {
		if refusal, ok := errors.AsType[*judge.Refusal](judge.Judge(&f, policy, nil).Err); ok {
			return refusal.KeyExchange + refusal.Authentication
		}
		return ""
	}
	f := logged(r)
	why := refusal(f, most)
	if why == "" {
		if most > judge.Prefer && strings.Contains(r.Error, judge.ErrPolicy.Error()) {
			return outcome{answer: CannotTell, reason: refusedBefore}
		}
		return outcome{answer: Yes}
	}
	if certain := refusal(atBest(f, r, least), least); certain != "" {
		return outcome{answer: No, reason: certain}
	}
	return outcome{answer: CannotTell, reason: why}
}

// placeOf returns what rules would know of a connection. A report has both addresses if they would.
func placeOf(r *report.Report) judge.Place {
	p := judge.Place{Role: judge.Role(r.Role), Host: cmp.Or(r.DialedName, r.ServerName)}
	peer, peerErr := netip.ParseAddrPort(r.RemoteAddr)
	local, localErr := netip.ParseAddrPort(r.LocalAddr)
	if p.Address, p.Port = peer.Addr(), local.Port(); p.Role == judge.Client {
		p.Port = peer.Port()
	}
	p.HostUnknown, p.AddressUnknown = p.Host == "", peerErr != nil || localErr != nil
	return p
}

// Present returns the trial of a server's new chain, whose leaf comes first. It asks whether
// each client knows the chain's algorithms. No log shows which roots a client has.
func Present(question string, chain []*x509.Certificate) (*Trial, error) {
	table := format.Builtin()
	var own, ofCAs []string
	for _, scheme := range table.Schemes() {
		if scheme.Accepts(chain[0].PublicKey) {
			own = append(own, scheme.Name())
		}
	}
	if own == nil {
		return nil, fmt.Errorf("the key of %q cannot sign a handshake", format.Name(chain[0].RawSubject))
	}
	for _, cert := range chain {
		if code, _ := table.SignedWith(cert); !format.SelfIssued(cert) {
			ofCAs = append(ofCAs, new(settings.Options).SchemeName(code))
		}
	}
	return &Trial{Question: question, try: func(r *report.Report) outcome {
		offered := func(name string) bool { return slices.Contains(r.OfferedSignatures, name) }
		lacking := func(name string) bool { return !offered(name) }
		switch {
		case r.Role == "client", r.Error != "" && len(r.OfferedSignatures) == 0:
		case !mayOffer(r.OfferedSignatures, func(name string) bool { return slices.Contains(own, name) }),
			r.WhyClassical == report.PeerTLS12 && mayBePostQuantum(own[0]):
			return outcome{answer: No, reason: lacksLeafScheme}
		case !slices.ContainsFunc(own, offered):
			return outcome{answer: CannotTell, reason: noOffer}
		case slices.ContainsFunc(ofCAs, lacking):
			return outcome{answer: CannotTell, reason: lacksCAScheme}
		}
		return outcome{answer: Yes}
	}}, nil
}
