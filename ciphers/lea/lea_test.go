package lea

import (
	"bytes"
	"crypto/cipher"
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/ciphers/internal/blocktest"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

var lea = blocktest.Cipher{New: NewCipher, KeySizes: []int{16, 24, 32}}

// The digests are of what the GCM of Crypto++ 8.7 makes of the same inputs.
func TestKnownAnswers(t *testing.T) {
	for size, want := range map[int]string{
		16: "fc14dd7f4bbe7ada151b076e2e59abff",
		24: "005b464b7841e7b5afe3b0588e80a649",
		32: "0322b3ca51fe241ed1c6b6daef1c03e3",
	} {
		aead := Must(cipher.NewGCM(Must(NewCipher(blocktest.Bytes("key", size)))))
		sealed := aead.Seal(nil, blocktest.Bytes("nonce", 12), blocktest.Bytes("text", 1000), blocktest.Bytes("data", 20))
		if got := fmt.Sprintf("%.16x", sha256.Sum256(sealed)); got != want {
			t.Errorf("a key of %d bytes gives the digest %s, want %s", size, got, want)
		}
		lea.CheckBlocks(t, roundTrip(size))
	}
	t.Run("files", func(t *testing.T) {
		for _, v := range blocktest.Read(t, "lea-ecb.json", 30) {
			lea.CheckBlocks(t, v)
		}
		for _, v := range blocktest.Read(t, "lea-ctr.json", 30) {
			if cipher.NewCTR(Must(NewCipher(v.Key)), v.Counter).XORKeyStream(v.Plaintext, v.Plaintext); !bytes.Equal(v.Plaintext, v.Ciphertext) {
				t.Errorf("CTR is wrong for the key %x", v.Key)
			}
		}
		for _, v := range blocktest.Read(t, "lea-gcm.json", 24) {
			suite := map[int]ciphers.Suite{16: LEA128GCM(), 32: LEA256GCM()}[len(v.Key)]
			if !bytes.Equal(Must(suite.NewAEAD(v.Key)).Seal(nil, v.Nonce, v.Plaintext, v.AAD), slices.Concat(v.Ciphertext, v.Tag)) {
				t.Errorf("GCM is wrong for the key %x", v.Key)
			}
		}
	})
}

// roundTrip returns a vector of our own making, since GCM never decrypts a block.
func roundTrip(keySize int) blocktest.Vector {
	v := blocktest.Vector{Key: blocktest.Bytes("key", keySize), Plaintext: blocktest.Bytes("text", 16), Ciphertext: make([]byte, 16)}
	Must(NewCipher(v.Key)).Encrypt(v.Ciphertext, v.Plaintext)
	return v
}

func TestSuiteTakesOneSizeOfKey(t *testing.T) {
	if _, err := LEA256GCM().NewAEAD(make([]byte, 16)); err == nil {
		t.Error("the suite of 256 bits takes a key of 128")
	}
}

func TestModes(t *testing.T)    { lea.Modes(t) }
func TestTiming(t *testing.T)   { lea.Timing(t) }
func TestTrace(t *testing.T)    { lea.Trace(t) }
func FuzzLEA(f *testing.F)      { lea.Fuzz(f) }
func BenchmarkLEA(b *testing.B) { lea.Benchmark(b, LEA128GCM(), LEA256GCM()) }
