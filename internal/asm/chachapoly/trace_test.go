package chachapoly

import (
	"testing"

	"golang.org/x/crypto/chacha20poly1305"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/trace"
)

func TestTrace(t *testing.T) {
	key, nonce, header, text := make([]byte, 32), make([]byte, 12), make([]byte, 5), make([]byte, 1200, 1216)
	ours, library := Must(New(key)), Must(chacha20poly1305.New(key))
	trace.Check(t, func() []trace.Case {
		return []trace.Case{{
			Name: "sealing and opening 1,200 bytes",
			Secret: func(fill func([]byte)) {
				fill(key)
				fill(text)
				ours = Must(New(key))
			},
			Run:  func() { Must(ours.Open(text[:0], nonce, ours.Seal(text[:0], nonce, text, header), header)) },
			Twin: func() { Must(library.Open(text[:0], nonce, library.Seal(text[:0], nonce, text, header), header)) },
		}}
	})
}
