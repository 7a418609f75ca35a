package settings

import (
	"slices"

	"github.com/hybridtls/hybridtls/internal/pki/anchor"
)

// Anchors are the trust anchor IDs of our roots.
type Anchors struct {
	Named []anchor.ID // in every hello or request; nil for no such extension, unless there are spares
	Spare []anchor.ID // named only on a second dial, to a server that has listed them
	Only  bool        // those of the rules are not named
}

// RequestedAnchors returns those that we name to the peer. It is nil if we send no such extension.
func (e Endpoint) RequestedAnchors() []anchor.ID {
	own, ruled := &e.Options.Anchors, e.Ruled().Anchors
	switch {
	case ruled != nil && !own.Only:
		return slices.Concat(own.Named, ruled)
	case own.Named == nil && own.Spare != nil && e.IsClient:
		return []anchor.ID{} // which has the server list its own
	}
	return own.Named
}

// AskFor is the option of a second dial.
func AskFor(id anchor.ID) func(*Options) {
	return func(o *Options) { o.Anchors = Anchors{Named: []anchor.ID{id}, Only: true} }
}
