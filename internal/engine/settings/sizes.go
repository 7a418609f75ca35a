package settings

import (
	"crypto/tls"
	"sync/atomic"
)

// MaxQUICPadding leaves EncryptedExtensions within what crypto/tls takes.
const MaxQUICPadding = 60 << 10

// Sizes has those of what one config has sent under Encrypted Client Hello, to any of its sites.
type Sizes struct {
	ServerFlight, ResumedFlight, ClientFlight, StreamTicket, QUICTicket Largest

	firstScheme atomic.Uint32
	mixed       atomic.Bool
}

// Sizes returns those of the caller's config.
func (e Endpoint) Sizes() *Sizes { return &e.Memory().sizes }

// NoteScheme records that a site signs with code, and reports whether sites have differed in that.
func (s *Sizes) NoteScheme(code tls.SignatureScheme) (mixed bool) {
	if !s.firstScheme.CompareAndSwap(0, uint32(code)) && s.firstScheme.Load() != uint32(code) {
		s.mixed.Store(true)
	}
	return s.mixed.Load()
}

// Largest is a size that only grows.
type Largest struct{ size atomic.Int64 }

// Raise makes it at least size, and returns it.
func (l *Largest) Raise(size int) int {
	for {
		if old := l.size.Load(); old >= int64(size) || l.size.CompareAndSwap(old, int64(size)) {
			return max(int(old), size)
		}
	}
}
