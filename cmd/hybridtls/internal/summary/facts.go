package summary

import (
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/kex/mlkem"
	"github.com/hybridtls/hybridtls/report"
)

// logged returns the facts of a handshake as it went. Those that a failed one did not reach count in its favour.
// 0-RTT data is left out, since a policy that forbids it only delays it.
func logged(r *report.Report) judge.Facts {
	f := judge.Facts{IsClient: r.Role == "client", WhyClassical: r.WhyClassical, OwnRefused: r.WhyClassicalAuthentication == report.PeerNoSignature}
	if rated := r.Ratings; rated.KeyExchange != "" {
		f.KeyExchange, f.Past, f.Own, f.Peer = strength(rated.KeyExchange), strength(rated.Past), strength(rated.Own), strength(rated.Peer)
		return f
	}
	// A failure has no ratings, and neither has a line of an older log.
	good := judge.PostQuantum
	if r.Error != "" {
		good = judge.CNSA2
		f.OwnRefused = f.OwnRefused || !f.IsClient && !mayOffer(r.OfferedSignatures, mayBePostQuantum)
	}
	f.KeyExchange, f.Own, f.Peer = good, good, good
	switch why := r.WhyClassical; {
	case why == report.NotCNSA2:
		f.KeyExchange = judge.PostQuantum
	case why == report.Unconfirmed, why == report.ClassicalSession, why == "" && (r.PostQuantumKeyExchange || r.Error != ""):
	default:
		f.KeyExchange = judge.Classical
	}
	switch why := r.WhyClassicalAuthentication; {
	case f.OwnRefused, why == report.OwnCertificate:
		f.Own = judge.Classical
	case why == report.NotCNSA2:
		f.Peer = judge.PostQuantum
	case why == report.PeerUnverified:
		f.Peer = judge.Unverified
	case why == report.ClassicalSession:
		f.Past = judge.Classical
	case why == report.Unconfirmed, why == "" && (r.PostQuantumAuthentication || r.Error != ""):
	default:
		f.Peer = judge.Classical
	}
	return f
}

func strength(name string) judge.Strength {
	if i := slices.Index(judge.StrengthNames, name); i >= 0 {
		return judge.Strength(i)
	}
	return judge.Classical
}

// isConsistent reports whether the ratings bear out the verdicts, as those of a line that was cut may not.
func isConsistent(r *report.Report) bool {
	if r.Ratings.KeyExchange == "" || r.Error != "" {
		return true
	}
	f := logged(r)
	authenticated := judge.Judge(&f, judge.Prefer, nil).WhyClassicalAuthentication == ""
	return (!r.PostQuantumKeyExchange || f.KeyExchange >= judge.PostQuantum) &&
		authenticated == (r.PostQuantumAuthentication || r.WhyClassicalAuthentication == report.Unconfirmed)
}

// atBest returns the facts of the best handshake that the same peers might have under a policy.
// That offers less, and a side which had settled for the weak may then show that it can do more.
func atBest(f judge.Facts, r *report.Report, policy judge.Policy) judge.Facts {
	isCNSA2Group := func(name string) bool { return name == mlkem.MLKEM1024().Name }
	byStd := r.Engine == "crypto/tls"
	switch why := r.WhyClassical; {
	case why == report.PeerTLS12, why == report.ConfigTLS12, byStd && policy == judge.RequireCNSA2:
	case policy == judge.RequireCNSA2 && why != report.NotCNSA2: // which turns on a group that was not in use
		if f.IsClient || mayOffer(r.OfferedGroups, isCNSA2Group) {
			f.KeyExchange = judge.CNSA2
		}
	case why == "", why == report.Undetermined, why == report.PeerChoseClassical, why == report.BrokenGroup && f.IsClient,
		why == report.DisabledByGODEBUG && !byStd, why == report.NoCommonHybrid && byStd && r.Error == "":
		f.KeyExchange = max(f.KeyExchange, judge.PostQuantum)
	}
	if r.Error != "" && r.WhyClassicalAuthentication != "" { // a policy has already had its say
		return f
	}
	f.Past = judge.None
	if f.Peer >= judge.Classical {
		f.Peer = judge.CNSA2
	}
	f.OwnRefused = f.OwnRefused || !f.IsClient && !mayOffer(r.OfferedSignatures, mayBePostQuantum)
	if f.Own != judge.None && !f.OwnRefused && (r.Ratings.Spare || r.Resumed || r.Ratings.KeyExchange == "") {
		f.Own = judge.CNSA2
	}
	return f
}

// maxOffered is the length at which a report cuts a client's list.
const maxOffered = 64

// mayOffer reports whether a list has such a name, or is not all there.
func mayOffer(list []string, wanted func(string) bool) bool {
	return len(list) == 0 || len(list) >= maxOffered || slices.ContainsFunc(list, wanted)
}

var classicalSchemes = func() map[string]bool {
	names := make(map[string]bool)
	for _, scheme := range format.Builtin().AllSchemes() {
		names[scheme.Name()] = !scheme.PostQuantum()
	}
	return names
}()

// mayBePostQuantum allows for a program's own schemes. One in hexadecimal was unknown to the writer of the log.
func mayBePostQuantum(scheme string) bool {
	return !classicalSchemes[scheme] && !strings.HasPrefix(scheme, "0x") && !strings.HasPrefix(scheme, "rsa_pkcs1_") && scheme != "ecdsa_sha1"
}
