package interop

import (
	"bytes"
	"testing"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/ciphers/lea"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// Both sides seal each message with a fresh key, and we open what the peer has sealed.
func TestLEAWithBouncyCastle(t *testing.T) {
	ask := startJavaDriver(t, "LeaDriver.java")
	for _, suite := range []ciphers.Suite{lea.LEA128GCM(), lea.LEA256GCM()} {
		for _, size := range []int{0, 1, 15, 16, 17, 33, 255, 256, 257, 511, 1000, 4099, 1<<14 + 1} {
			key, nonce, data, text := RandomBytes(suite.KeySize), RandomBytes(12), RandomBytes(size%23), RandomBytes(size)
			aead, theirs := Must(suite.NewAEAD(key)), ask(t, "%x %x %x %x", key, nonce, data, text)[0]
			opened, err := aead.Open(nil, nonce, theirs, data)
			if err != nil || !bytes.Equal(opened, text) || !bytes.Equal(aead.Seal(nil, nonce, text, data), theirs) {
				t.Errorf("%s differs on %d bytes under the key %x: %v", suite, size, key, err)
			}
		}
	}
}
