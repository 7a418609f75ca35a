//go:build !purego

package gcm

import "testing"

// A machine with AVX-512 would otherwise never run the 256-bit kernel.
func TestNarrowKernel(t *testing.T) {
	if !wide {
		t.Skip("the other tests run it")
	}
	wide = false
	defer func() { wide = true }()
	TestEveryLengthAndAlignment(t)
}
