package settings

import (
	"crypto/tls"
	"slices"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/judge"
)

// This file has what crypto/tls offers in TLS 1.3, for [Leniency.PlainHello].

var plainDefaultGroups, plainAllGroups = inPlainOrder(defaultGroups), inPlainOrder(allGroups)

func inPlainOrder(groups []hybrid.Group) (ordered []hybrid.Group) {
	const mlkem1024 = 0x0202
	for _, id := range []tls.CurveID{
		tls.X25519MLKEM768, tls.SecP256r1MLKEM768, tls.SecP384r1MLKEM1024, mlkem1024, tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521,
	} {
		if group := FindGroup(groups, id); group != nil {
			ordered = append(ordered, *group)
		}
	}
	return slices.Concat(ordered, Filter(groups, func(g hybrid.Group) bool { return FindGroup(ordered, g.ID) == nil }))
}

// PlainSecondShare returns the group whose share crypto/tls sends beside that of first, or zero.
func PlainSecondShare(first tls.CurveID) tls.CurveID {
	switch first {
	case tls.X25519MLKEM768:
		return tls.X25519
	case tls.SecP256r1MLKEM768:
		return tls.CurveP256
	case tls.SecP384r1MLKEM1024:
		return tls.CurveP384
	}
	return 0
}

// PlainClassicalSchemes follow [PlainPostQuantumSchemes] in crypto/tls's list.
var PlainClassicalSchemes = []tls.SignatureScheme{
	tls.PSSWithSHA256, tls.ECDSAWithP256AndSHA256, tls.Ed25519, tls.PSSWithSHA384, tls.PSSWithSHA512,
	tls.ECDSAWithP384AndSHA384, tls.ECDSAWithP521AndSHA512,
}

// PlainSchemesFirst reports whether our list of schemes starts as crypto/tls's does. Many peers
// sign with the first scheme that they can, so a side that has a post-quantum root keeps our order.
func (s *Settings) PlainSchemesFirst() bool {
	if !s.Options.PlainHello || s.Options.Schemes != nil || s.Policy >= judge.RequireAll ||
		slices.ContainsFunc(s.Ruled().Checks, func(c Check) bool { return c.HasPostQuantumRoot }) {
		return false
	}
	return s.Roots() == nil && !s.Verifies() || !s.Options.Pools.HasPostQuantumRoot(s.Roots())
}
