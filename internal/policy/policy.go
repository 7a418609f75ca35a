// Package policy is the one judge of whether a handshake is post-quantum, whoever
// ran it. It reads the settings and the facts, and changes neither.
package policy

import (
	"crypto/tls"
	"crypto/x509"
	"slices"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/facts"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/report"
)

// Enforce fails unless the handshake meets its policy. The lists that we offer
// should leave it nothing to find: it is the check that no path goes round.
func Enforce(s *settings.Settings, h *facts.Handshake) error {
	if s.Policy >= settings.RequireKeyExchange && !PostQuantumKeyExchange(s, h) {
		return settings.RefuseKeyExchange(WhyClassical(s, h))
	}
	if s.Policy >= settings.RequireAll {
		if why := WhyClassicalAuthentication(s, h); why != "" {
			return settings.RefuseAuthentication(why)
		}
	}
	if s.Policy >= settings.RequireCNSA2 {
		return enforceCNSA2(s, h)
	}
	return nil
}

// enforceCNSA2 judges a handshake that is already known to be fully post-quantum. A
// signature has the scheme of its signer's key, so the chains say all there is to know.
func enforceCNSA2(s *settings.Settings, h *facts.Handshake) error {
	outside := func(path []*x509.Certificate) bool { return !identity.CNSA2Path(path) }
	switch {
	case h.Group != settings.CNSA2Group.ID || h.CipherSuite != settings.CNSA2Suite:
		return settings.RefuseKeyExchange(report.NotCNSA2)
	case h.HandedOver, // crypto/tls does not show all that we need
		h.Resumed && !h.Auth.MetCNSA2,
		slices.ContainsFunc(h.Auth.Chains, outside),
		h.OwnChain != nil && !identity.CNSA2Chain(s.Options.Set(), h.OwnChain):
		return settings.RefuseAuthentication(report.NotCNSA2)
	}
	return nil
}

// AllowsSession reports whether the policy lets a session with this past resume.
func AllowsSession(s *settings.Settings, past *facts.Auth) bool {
	switch s.Policy {
	case settings.Prefer:
		return true
	case settings.RequireKeyExchange:
		return !past.ClassicalPast
	}
	return weakness(past, s.IsClient) == "" && (s.Policy < settings.RequireCNSA2 || past.MetCNSA2)
}

// PostQuantumKeyExchange reports whether post-quantum groups protect all the
// data. Early data has only the session's key, and so the groups of the past.
func PostQuantumKeyExchange(s *settings.Settings, h *facts.Handshake) bool {
	return postQuantumGroup(s, h) && !(h.EarlyData && h.Auth.ClassicalPast) && !h.UnknownEarlyData
}

func postQuantumGroup(s *settings.Settings, h *facts.Handshake) bool {
	group := s.Options.KnownGroup(h.Group)
	return h.Version == tls.VersionTLS13 && group != nil && settings.PostQuantum(*group)
}

// whyOldVersion explains a version before TLS 1.3, and is otherwise empty.
func whyOldVersion(s *settings.Settings, h *facts.Handshake) report.Reason {
	switch {
	case s.CappedBelowTLS13():
		return report.ConfigTLS12
	case h.Version != 0 && h.Version < tls.VersionTLS13:
		return report.PeerTLS12
	}
	return ""
}

// WhyClassical explains why no post-quantum group has been chosen. It is empty
// if one has, or if the handshake has not got far enough to tell.
func WhyClassical(s *settings.Settings, h *facts.Handshake) report.Reason {
	if why := whyOldVersion(s, h); why != "" || PostQuantumKeyExchange(s, h) {
		return why
	}
	chosen := s.Options.KnownGroup(h.Group)
	switch {
	case postQuantumGroup(s, h) && h.UnknownEarlyData:
		return report.Undetermined
	case postQuantumGroup(s, h):
		return report.ClassicalSession
	case chosen != nil && chosen.Class == hybrid.Broken:
		return report.BrokenGroup
	case !slices.ContainsFunc(s.Groups, settings.PostQuantum) && s.DisabledGroups() != nil:
		return report.DisabledByGODEBUG
	case !slices.ContainsFunc(s.Groups, settings.PostQuantum):
		return settings.WhyNoHybrid(s.Groups)
	case h.NoStdHybrid:
		return report.DisabledByGODEBUG
	case h.Offer.Seen && !h.Offer.Hybrid:
		return report.PeerNoHybrid
	case h.Group != 0 && s.IsClient:
		return report.PeerChoseClassical
	case h.Group != 0 || h.Offer.Seen && !sharesHybrid(s, &h.Offer):
		return report.NoCommonHybrid
	}
	return ""
}

func sharesHybrid(s *settings.Settings, offer *facts.Offer) bool {
	return slices.ContainsFunc(s.Groups, func(g hybrid.Group) bool {
		return settings.PostQuantum(g) && offer.Groups.List().Has(uint16(g.ID))
	})
}

// WhyClassicalAuthentication explains why a finished exchange of certificates
// falls short of post-quantum authentication. It is empty if it does not.
func WhyClassicalAuthentication(s *settings.Settings, h *facts.Handshake) report.Reason {
	if why := whyOldVersion(s, h); why != "" {
		return why
	}
	why := weakness(&h.Auth, s.IsClient)
	switch {
	case h.Resumed && why != "" && why != report.PeerUnverified:
		return report.ClassicalSession
	case why == report.OwnCertificate && h.Offer.Seen && identity.PostQuantumKeysRefused(s, h.Offer.Schemes.List()):
		return report.PeerNoSignature
	}
	return why
}

func weakness(a *facts.Auth, isClient bool) report.Reason {
	peerSigned := isClient || len(a.Peer) > 0
	weSigned := !isClient || a.ClientScheme != 0
	switch {
	case len(a.Peer) > 0 && a.Chains == nil:
		return report.PeerUnverified
	case peerSigned && !a.PeerPostQuantum:
		return report.PeerCertificate
	case weSigned && !a.OwnPostQuantum:
		return report.OwnCertificate
	case a.ClassicalPast:
		return report.ClassicalSession
	}
	return ""
}
