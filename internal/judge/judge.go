// Package judge decides whether a peer may come in. Nothing else does, whoever ran
// the handshake, and whether that is live, resumed, long finished or read from a log.
//
// [Judge] does no I/O, and its inputs are plain data. To judge a chain by itself:
//
//	verdict := judge.Judge(&judge.Facts{Certificates: chain}, judge.Prefer, &judge.Trust{Set: set, VerifyOptions: options})
package judge

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/report"
)

// Facts are what is known of one handshake. The zero value meets no policy but [Prefer].
type Facts struct {
	IsClient bool // our side

	// KeyExchange rates the group and the cipher suite. If a post-quantum group was
	// missed, WhyClassical has the best explanation that is known.
	KeyExchange  Strength
	WhyClassical report.Reason

	// Past rates the weakest key exchange from which a resumed session descends. Whoever
	// breaks that holds the session's key, can pose as either side, and reads EarlyData.
	Past      Strength
	EarlyData bool

	// Own rates our chain. OwnRefused is set if the peer accepts none of our post-quantum keys.
	Own        Strength
	OwnRefused bool

	// Peer rates the peer's chain. With a [Trust] the judge rates it itself, but no
	// higher than this if it is set.
	Peer Strength

	// Certificates are those that the peer sent, with the leaf first.
	Certificates []*x509.Certificate

	// Paths, if there are any, lead from that leaf to a root, and their signatures
	// have been checked. Fresh is set if crypto/x509 has only just built them, or
	// if crypto/tls has only just held those of a session to the roots and the clock.
	Paths [][]*x509.Certificate
	Fresh bool
}

// Trust is what a peer's certificates are held to.
type Trust struct {
	Set *certpath.Set
	certpath.VerifyOptions
	Allow Names

	// Bound are lists that have come with the roots. Each binds only the paths through its own CA.
	Bound []*x509.RevocationList

	// Skip is set if the program has not asked for the chain to be verified.
	Skip bool

	// Further checks add to the program's own, and never replace it. One that has roots
	// verifies the chain by itself. One that has none holds the program's paths to its lists.
	Further []certpath.VerifyOptions
}

// A Verdict is the judge's answer.
type Verdict struct {
	// Err is nil if the peer may come in. It is a *[Refusal] if the policy is the cause.
	Err error

	// Paths are the chains to the program's own roots that have passed. Peer rates
	// the best chain that has been verified, to those roots or to further ones.
	Paths [][]*x509.Certificate
	Peer  Strength

	// These tell, whatever the policy, whether a recording of the connection is safe
	// from a quantum computer, and why the authentication is not if that is so.
	PostQuantumKeyExchange     bool
	WhyClassicalAuthentication report.Reason
}

// Judge returns the verdict on a handshake. Without a trust it takes the rating of
// the peer's chain from the facts, as for a chain that it has passed before.
func Judge(f *Facts, policy Policy, trust *Trust) Verdict {
	v := Verdict{Paths: f.Paths, Peer: f.Peer}
	if trust != nil {
		if v.Paths, v.Peer, v.Err = judgeChain(f, policy, trust); v.Err != nil {
			return Verdict{Err: v.Err}
		}
	}
	keyExchange := f.KeyExchange
	if f.EarlyData {
		keyExchange = min(keyExchange, f.Past)
	}
	v.PostQuantumKeyExchange = keyExchange >= PostQuantum
	v.WhyClassicalAuthentication = whyClassicalAuthentication(f, v.Peer)

	switch {
	case policy >= RequireKeyExchange && !v.PostQuantumKeyExchange:
		v.Err = &Refusal{KeyExchange: cmp.Or(f.WhyClassical, report.Undetermined)}
	case policy >= RequireAll && v.WhyClassicalAuthentication != "":
		v.Err = &Refusal{Authentication: v.WhyClassicalAuthentication}
	case policy >= RequireCNSA2 && (keyExchange < CNSA2 || f.EarlyData):
		v.Err = &Refusal{KeyExchange: report.NotCNSA2}
	case policy >= RequireCNSA2 && Weakest(f.Own, v.Peer, f.Past, CNSA2) < CNSA2:
		v.Err = &Refusal{Authentication: report.NotCNSA2}
	}
	if v.Err != nil {
		v.Paths = nil
	}
	return v
}

func whyClassicalAuthentication(f *Facts, peer Strength) report.Reason {
	// A server always signs, and a client only if it is asked to and has a certificate.
	peerIsWeak := peer < PostQuantum && (f.IsClient || peer != None)
	ownIsWeak := f.Own < PostQuantum && (!f.IsClient || f.Own != None)
	switch {
	case f.WhyClassical == report.ConfigTLS12 || f.WhyClassical == report.PeerTLS12:
		return f.WhyClassical
	case peer == Unverified:
		return report.PeerUnverified
	case f.Past != None && (f.Past < PostQuantum || peerIsWeak || ownIsWeak):
		return report.ClassicalSession
	case peerIsWeak:
		return report.PeerCertificate
	case ownIsWeak && f.OwnRefused:
		return report.PeerNoSignature
	case ownIsWeak:
		return report.OwnCertificate
	}
	return ""
}

var errUnverified = errors.New("revocation cannot be checked, because the config leaves the peer's chain unverified")

// judgeChain returns the peer's paths that pass, and the rating of the best.
func judgeChain(f *Facts, policy Policy, trust *Trust) (paths [][]*x509.Certificate, best Strength, err error) {
	if len(f.Certificates) == 0 {
		if trust.Allow != nil {
			err = ErrNotAllowed
		}
		return nil, None, err
	}
	if paths, err = ownPaths(f, trust); paths != nil && trust.Bound != nil {
		paths, err = holdToBound(f, trust, paths)
	}
	if err != nil {
		return nil, None, err
	}
	for _, options := range trust.Further {
		var further [][]*x509.Certificate
		switch options.Intermediates = f.Certificates[1:]; {
		case options.Roots != nil:
			further, err = trust.Set.Verify(f.Certificates[0], options)
			best = max(best, RatePaths(trust.Set, further)) // a forger has to pass every check
		case trust.Skip:
			err = errUnverified
		default:
			options.Roots = trust.Roots
			paths, err = trust.Set.Recheck(paths, options)
		}
		if err != nil {
			return nil, None, fmt.Errorf("%w (under a rule's roots or crls)", err)
		}
	}
	own := RatePaths(trust.Set, paths)
	if best = max(best, own); trust.Allow != nil && (best == Unverified || trust.Allow.Match(f.Certificates[0]) == "") {
		return nil, None, ErrNotAllowed
	}
	if len(paths) > 1 && policy.AllowsChain(own) { // so that no check of the program's own comes to rest on a weaker one
		paths = slices.DeleteFunc(slices.Clone(paths), func(path []*x509.Certificate) bool {
			return !policy.AllowsChain(ratePath(trust.Set, path))
		})
	}
	return paths, Weakest(best, f.Peer), nil
}

// ownPaths makes the check that the program has asked for.
func ownPaths(f *Facts, trust *Trust) ([][]*x509.Certificate, error) {
	options := trust.VerifyOptions
	switch options.Intermediates = f.Certificates[1:]; {
	case trust.Skip && (len(options.CRLs) > 0 || options.RequireCRLs):
		return nil, errUnverified
	case trust.Skip:
		return nil, nil
	case len(f.Paths) == 0:
		return trust.Set.Verify(f.Certificates[0], options)
	case f.Fresh && f.Past != None:
		return trust.Set.RecheckSession(f.Paths, options)
	case f.Fresh:
		return trust.Set.Recheck(f.Paths, options)
	}
	return trust.Set.Reverify(f.Paths, options)
}
