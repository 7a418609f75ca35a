package facts

import (
	"crypto/tls"
	"slices"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/report"
)

// ForJudge returns the record so far in the judge's terms.
func (h *Handshake) ForJudge(s *settings.Settings) judge.Facts {
	f := h.Auth.ForJudge(s)
	f.KeyExchange, f.EarlyData = h.KeyExchange(s), h.EarlyData || h.UnknownEarlyData
	f.WhyClassical = h.whyClassical(s, f.KeyExchange)
	f.OwnRefused = f.Own == judge.Classical && h.Offer.Seen && identity.PostQuantumKeysRefused(s, h.Offer.Schemes.List())
	return f
}

// ForJudge returns the facts of a stored session, whose key exchanges are all in its past.
func (a *Auth) ForJudge(s *settings.Settings) judge.Facts {
	return judge.Facts{
		IsClient: s.IsClient, KeyExchange: a.Past, Past: a.Past,
		Own: a.OwnStrength, Peer: a.PeerStrength, Certificates: a.Peer, Paths: a.Chains,
	}
}

// KeyExchange rates the group and the suite of this handshake alone.
func (h *Handshake) KeyExchange(s *settings.Settings) judge.Strength {
	rating := judge.RateKeyExchange(h.Version, s.Options.KnownGroup(h.Group), h.CipherSuite)
	if h.HandedOver { // crypto/tls does not show all that CNSA 2.0 asks about
		return min(rating, judge.PostQuantum)
	}
	return rating
}

// whyClassical explains why post-quantum groups do not protect all the data. It
// is empty if they do, or if the handshake has not got far enough to tell.
func (h *Handshake) whyClassical(s *settings.Settings, keyExchange judge.Strength) report.Reason {
	switch {
	case s.CappedBelowTLS13():
		return report.ConfigTLS12
	case h.Version != 0 && h.Version < tls.VersionTLS13:
		return report.PeerTLS12
	case keyExchange < judge.PostQuantum:
		return h.whyNoHybrid(s)
	case h.UnknownEarlyData:
		return report.Undetermined
	case h.EarlyData && h.Auth.Past < judge.PostQuantum:
		return report.ClassicalSession
	}
	return ""
}

func (h *Handshake) whyNoHybrid(s *settings.Settings) report.Reason {
	shared := func(g hybrid.Group) bool { return settings.PostQuantum(g) && h.Offer.Groups.List().Has(uint16(g.ID)) }
	switch chosen := s.Options.KnownGroup(h.Group); {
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
	case h.Group != 0 || h.Offer.Seen && !slices.ContainsFunc(s.Groups, shared):
		return report.NoCommonHybrid
	}
	return ""
}
