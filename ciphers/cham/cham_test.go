package cham

import (
	"crypto/cipher"
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/hybridtls/hybridtls/ciphers/internal/blocktest"
	"github.com/hybridtls/hybridtls/ciphers/internal/modes"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

var cham = blocktest.Cipher{New: NewCipher, KeySizes: []int{16, 32}}

// The digests are of the ciphertexts that Roh and others give, as CLAASP's tests quote them.
func TestKnownAnswers(t *testing.T) {
	var key [32]byte
	var plaintext [16]byte
	for i := range byte(16) {
		key[i], key[16+i], plaintext[i] = i, 0xF0+i, 0x11*i
	}
	for size, want := range map[int]string{
		16: "77d9ee34b890d34f57a55cb1c5ed455b",
		32: "62ad0f41fb9dad6e3000e25f9c05af91",
	} {
		v := blocktest.Vector{Key: key[:size], Plaintext: plaintext[:], Ciphertext: make([]byte, 16)}
		Must(NewCipher(v.Key)).Encrypt(v.Ciphertext, v.Plaintext)
		if got := fmt.Sprintf("%.16x", sha256.Sum256(v.Ciphertext)); got != want {
			t.Errorf("a key of %d bytes gives the digest %s, want %s", size, got, want)
		}
		cham.CheckBlocks(t, v)
	}
	t.Run("file", func(t *testing.T) {
		original := blocktest.Cipher{New: func(key []byte) (cipher.Block, error) { return modes.New(schedule(key, 64+len(key))), nil }}
		for _, v := range blocktest.Read(t, "cham.json", 4) {
			map[bool]blocktest.Cipher{true: cham, false: original}[v.Revised].CheckBlocks(t, v)
		}
	})
}

func TestModes(t *testing.T)     { cham.Modes(t) }
func TestTiming(t *testing.T)    { cham.Timing(t) }
func TestTrace(t *testing.T)     { cham.Trace(t) }
func FuzzCHAM(f *testing.F)      { cham.Fuzz(f) }
func BenchmarkCHAM(b *testing.B) { cham.Benchmark(b, CHAM128GCM()) }
