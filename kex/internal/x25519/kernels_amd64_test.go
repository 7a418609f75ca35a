//go:build !purego

package x25519

import "testing"

// A machine with IFMA would otherwise never run the other ladder.
func TestNarrowLadder(t *testing.T) {
	if !hasIFMA {
		t.Skip("the other tests run it")
	}
	hasIFMA = false
	defer func() { hasIFMA = true }()
	TestAgainstCryptoECDH(t)
}
