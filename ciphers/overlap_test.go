package ciphers_test

import (
	"bytes"
	"testing"

	"github.com/hybridtls/hybridtls/internal/catalog"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// Wherever the output lies beside the input, the result is right or is refused. In place it is right.
func TestOverlapGivesNoWrongResult(t *testing.T) {
	const at = 500
	nonce, message := make([]byte, 12), bytes.Repeat([]byte("0123456"), 60)
	for _, suite := range catalog.Suites() {
		aead := Must(suite.NewAEAD(make([]byte, suite.KeySize)))
		sealed := aead.Seal(nil, nonce, message, nil)
		for start := range 2 * at {
			check := func(in, want []byte, run func(dst, in []byte) []byte) {
				defer func() {
					if recover() != nil && (start == at || start == 0) {
						t.Errorf("%s panics with its output at %d", suite.Name, start-at)
					}
				}()
				buffer := make([]byte, 3*at)
				if !bytes.Equal(run(buffer[start:start], append(buffer[at:at], in...)), want) {
					t.Fatalf("%s is wrong with its output at %d", suite.Name, start-at)
				}
			}
			check(message, sealed, func(dst, in []byte) []byte { return aead.Seal(dst, nonce, in, nil) })
			check(sealed, message, func(dst, in []byte) []byte { return Must(aead.Open(dst, nonce, in, nil)) })
		}
	}
}
