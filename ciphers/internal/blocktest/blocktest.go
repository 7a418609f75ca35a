// Package blocktest has the tests that every research cipher must pass.
package blocktest

import (
	"bytes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha3"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/ciphers"
	"github.com/hybridtls/hybridtls/ciphers/internal/modes"
	"github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
	"github.com/hybridtls/hybridtls/internal/testing/timing"
	"github.com/hybridtls/hybridtls/internal/testing/trace"
)

// A Cipher is one under test.
type Cipher struct {
	New      func(key []byte) (cipher.Block, error)
	KeySizes []int
}

// Bytes returns the same bytes for the same name.
func Bytes(name string, size int) []byte { return sha3.SumSHAKE128([]byte(name), size) }

// A Vector is a record of one of the outside files.
type Vector struct {
	Key, Counter, Nonce, AAD, Plaintext, Ciphertext, Tag testenv.Hex
	Revised                                              bool
}

// Read returns the records of a file, which must have so many.
func Read(t *testing.T, file string, count int) (vectors []Vector) {
	if err := json.Unmarshal(must.Must(os.ReadFile(testenv.Vectors(t, "ciphers", file))), &vectors); err != nil || len(vectors) != count {
		t.Fatalf("%s has %d records, want %d: %v", file, len(vectors), count, err)
	}
	return vectors
}

// CheckBlocks encrypts and decrypts each block of v.
func (c Cipher) CheckBlocks(t *testing.T, v Vector) {
	block, forth, back := must.Must(c.New(v.Key)), slices.Clone(v.Plaintext), slices.Clone(v.Ciphertext)
	for i := 0; i < len(forth); i += modes.BlockSize {
		block.Encrypt(forth[i:], forth[i:])
		block.Decrypt(back[i:], back[i:])
	}
	if !bytes.Equal(forth, v.Ciphertext) || !bytes.Equal(back, v.Plaintext) {
		t.Errorf("the key %x encrypts to %x and decrypts to %x", v.Key, forth, back)
	}
}

// A bare block has no modes of its own, so crypto/cipher supplies them, one block at a time.
type bare struct{ cipher.Block }

// Modes holds our counter mode and GCM, and so the kernel, to those of crypto/cipher.
func (c Cipher) Modes(t *testing.T) {
	text := Bytes("text", 2*modes.BatchSize+3*modes.BlockSize+2)
	for _, keySize := range c.KeySizes {
		block := must.Must(c.New(Bytes("key", keySize)))
		for _, mode := range []any{block, cipher.NewCTR(block, text[:modes.BlockSize]), must.Must(cipher.NewGCM(block))} {
			if got := fmt.Sprintf("%T %#[1]v", mode); !strings.HasPrefix(got, "*modes.") || len(got) > 40 {
				t.Errorf("a mode is not ours, or shows its key: %.60s", got)
			}
		}
		for size := range len(text) {
			// The counter carries through a varying number of bytes, at a varying place in a batch.
			iv := Bytes("iv", modes.BlockSize)
			copy(iv[size%len(iv):], bytes.Repeat([]byte{0xFF}, len(iv)))
			iv[len(iv)-1] -= byte(size % 37)
			want, got, stream := make([]byte, len(text)), slices.Clone(text), cipher.NewCTR(block, iv)
			cipher.NewCTR(bare{block}, iv).XORKeyStream(want, text)
			for part := range slices.Chunk(got, size+1) {
				stream.XORKeyStream(part, part)
			}
			if !bytes.Equal(got, want) {
				t.Fatalf("CTR from %x is wrong in parts of %d bytes", iv, size+1)
			}
			checkGCM(t, block, cipher.NewGCM, text[:size])
			checkGCM(t, block, func(b cipher.Block) (cipher.AEAD, error) { return cipher.NewGCMWithNonceSize(b, 1+size%40) }, text[:size])
		}
		checkGCM(t, block, func(b cipher.Block) (cipher.AEAD, error) { return cipher.NewGCMWithTagSize(b, 12) }, text)
	}
}

func checkGCM(t *testing.T, block cipher.Block, newGCM func(cipher.Block) (cipher.AEAD, error), text []byte) {
	ours, oracle := must.Must(newGCM(block)), must.Must(newGCM(bare{block}))
	nonce, data := Bytes("nonce", ours.NonceSize()), text[:len(text)%53]
	buffer := append(make([]byte, 1, 1+len(text)+ours.Overhead()), text...)
	sealed := ours.Seal(buffer[:1], nonce, buffer[1:], data)[1:]
	if !bytes.Equal(sealed, oracle.Seal(nil, nonce, text, data)) {
		t.Fatalf("GCM is wrong for %d bytes and a nonce of %d", len(text), len(nonce))
	}
	for _, at := range []int{len(text) / 2, len(sealed) - 1} {
		sealed[at] ^= 1
		if _, err := ours.Open(nil, nonce, sealed, data); err == nil {
			t.Fatalf("GCM opens %d bytes with a change at %d", len(sealed), at)
		}
		sealed[at] ^= 1
	}
	if opened, err := ours.Open(sealed[:0], nonce, sealed, data); err != nil || !bytes.Equal(opened, text) {
		t.Fatalf("GCM does not open %d bytes: %v", len(text), err)
	}
}

// Fuzz gives any key to the cipher, and any nonce and message to its GCM. Only what was sealed may open.
func (c Cipher) Fuzz(f *testing.F) {
	key, nonce := Bytes("key", c.KeySizes[0]), Bytes("nonce", 12)
	sealed := must.Must(cipher.NewGCM(must.Must(c.New(key)))).Seal(nil, nonce, Bytes("text", 300), nil)
	for size := range 34 {
		f.Add(Bytes("key", size), nonce, sealed)
	}
	f.Add(key, nonce[1:], sealed)
	f.Add(key, nonce, sealed[:modes.BlockSize-1])
	f.Fuzz(func(t *testing.T, key, nonce, message []byte) {
		block, err := c.New(key)
		if (err == nil) != slices.Contains(c.KeySizes, len(key)) {
			t.Fatalf("a key of %d bytes gives the error %v", len(key), err)
		} else if err != nil {
			return
		}
		if text, err := must.Must(cipher.NewGCM(block)).Open(nil, nonce, message, nil); err == nil &&
			!bytes.Equal(must.Must(cipher.NewGCM(bare{block})).Seal(nil, nonce, text, nil), message) {
			t.Error("a forgery opens")
		}
		checkGCM(t, block, cipher.NewGCM, message)
	})
}

const secretText = modes.BatchSize + 100

// use is all that is done with a key and a text, which are the two parts of secret.
func (c Cipher) use(secret []byte) {
	var nonce [12]byte
	block := must.Must(c.New(secret[secretText:]))
	block.Decrypt(secret, secret)
	aead := must.Must(cipher.NewGCM(block))
	must.Must(aead.Open(nil, nonce[:], aead.Seal(nil, nonce[:], secret[:secretText], nil), nil))
}

// Timing compares a key and a text of zeros with random ones, and a tag that is wrong
// at its start with one that is wrong at its end. The control skips a hash of a key of zeros.
func (c Cipher) Timing(t *testing.T) {
	timing.ByHand(t)
	secrets := func(fixed bool) []byte {
		secret := make([]byte, secretText+c.KeySizes[0])
		if rand.Read(secret); fixed {
			clear(secret)
		}
		return secret
	}
	leaky := func(secret []byte) {
		if c.use(secret); secret[secretText] != 0 {
			sha256.Sum256(secret[secretText:])
		}
	}
	aead, nonce := must.Must(cipher.NewGCM(must.Must(c.New(Bytes("key", c.KeySizes[0]))))), Bytes("nonce", 12)
	forgery := func(early bool) []byte {
		sealed := aead.Seal(nil, nonce, nil, nil)
		sealed[map[bool]int{true: 0, false: len(sealed) - 1}[early]] ^= 1
		return slices.Clone(sealed)
	}
	open := func(sealed []byte) { aead.Open(nil, nonce, sealed, nil) }
	type experiment = timing.Experiment[[]byte]
	const samples = 100_000
	t.Run("secrets", func(t *testing.T) { experiment{Samples: samples, Prepare: secrets, Run: c.use}.WantConstant(t) })
	t.Run("forgery", func(t *testing.T) { experiment{Samples: samples, Prepare: forgery, Run: open}.WantConstant(t) })
	t.Run("control", func(t *testing.T) { experiment{Samples: samples, Prepare: secrets, Run: leaky}.WantLeak(t) })
}

// Trace follows the counter mode and GHASH on an emulated machine.
func (c Cipher) Trace(t *testing.T) {
	trace.Check(t, func() []trace.Case {
		var block cipher.Block
		var aead cipher.AEAD
		key, text, nonce := make([]byte, c.KeySizes[0]), make([]byte, 4*modes.BatchSize), make([]byte, 12)
		out := make([]byte, 0, len(text)+modes.BlockSize)
		secret := func(fill func([]byte)) {
			fill(key)
			fill(text)
			block = must.Must(c.New(key))
			aead = must.Must(cipher.NewGCM(block))
		}
		secret(func([]byte) {})
		return []trace.Case{{
			Name: "seal", Secret: secret,
			Run:  func() { aead.Seal(out, nonce, text, nil) },
			Twin: func() { must.Must(cipher.NewGCM(bare{block})).Seal(out, nonce, text, nil) },
		}}
	})
}

// Benchmark measures the counter mode and the sealing of a full record, for the key of each suite.
func (c Cipher) Benchmark(b *testing.B, suites ...ciphers.Suite) {
	const size = 16 << 10
	text, nonce := make([]byte, size, size+modes.BlockSize), make([]byte, 12)
	for _, suite := range suites {
		key := Bytes("key", suite.KeySize)
		stream, aead := cipher.NewCTR(must.Must(c.New(key)), key[:modes.BlockSize]), must.Must(suite.NewAEAD(key))
		for i, run := range []func(){func() { stream.XORKeyStream(text, text) }, func() { aead.Seal(text[:0], nonce, text, nil) }} {
			b.Run(fmt.Sprint([]string{"ctr", "gcm"}[i], 8*len(key)), func(b *testing.B) {
				b.SetBytes(size)
				for b.Loop() {
					run()
				}
			})
		}
	}
}
