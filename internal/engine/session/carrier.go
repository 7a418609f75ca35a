package session

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"slices"
	"sync"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// blank is a SessionState that survives Bytes and ParseSessionState, which a
// literal does not. Its protocol version is zero and nobody keeps its secret,
// so crypto/tls cannot resume it.
var blank = sync.OnceValues(func() (*tls.SessionState, error) {
	var b wire.Builder
	b.Uint16(0)              // version
	b.Uint8(1)               // a server's, which needs no certificate
	b.Uint16(0)              // cipher suite
	b.Uint64(0)              // time of creation
	b.String(1, rand.Text()) // secret
	b.Bytes(3, nil)          // Extra
	b.Uint8(0)               // extended master secret
	b.Uint8(0)               // early data
	b.Bytes(3, nil)          // certificates
	b.Bytes(3, nil)          // verified chains
	b.Uint16(0)              // group
	state, err := tls.ParseSessionState(b.Buf)
	if err != nil {
		return nil, fmt.Errorf("tls: this version of hybridtls does not know this Go release's sessions; upgrade hybridtls: %w", err)
	}
	return state, nil
})

// State returns the session inside a SessionState, beside any extra entries.
func (s *Session) State(earlyData bool, extra [][]byte) (*tls.SessionState, error) {
	template, err := blank()
	if err != nil {
		return nil, err
	}
	data, err := s.marshal()
	if err != nil {
		return nil, err
	}
	state := *template
	state.EarlyData = earlyData
	state.Extra = append(append(make([][]byte, 0, len(extra)+2), extra...), data)
	return &state, nil
}

// From returns the session inside state, or nil if it has none of ours under a cipher suite that is in use.
//
// A program may put a peer's bytes into Extra, and those could be made to look
// like a session. So state must be a carrier, with one entry that claims to be ours.
func From(under *settings.Settings, state *tls.SessionState) *Session {
	if state == nil {
		return nil
	}
	i := slices.IndexFunc(state.Extra, claims)
	if i < 0 || slices.ContainsFunc(state.Extra[i+1:], claims) || !IsCarrier(*state) {
		return nil
	}
	return parse(under, state.Extra[i])
}

func claims(entry []byte) bool { return bytes.HasPrefix(entry, []byte(magic)) }

// LooksLikeOurs is a quick guess at whether [From] would find a session in what a client has cached.
func LooksLikeOurs(cached *tls.ClientSessionState) bool {
	_, state, _ := cached.ResumptionState()
	return state != nil && slices.ContainsFunc(state.Extra, claims)
}

// IsCarrier reports whether state has the protocol version of [blank], and so is no session of crypto/tls's.
func IsCarrier(state tls.SessionState) bool {
	state.Extra = nil // which is most of the work of Bytes
	encoded, err := state.Bytes()
	return err == nil && bytes.HasPrefix(encoded, []byte{0, 0})
}
