//go:build arm.6 && !purego

package chachapoly

import (
	"bytes"
	"crypto/cipher"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/crypto/chacha20poly1305"
	"golang.org/x/sys/cpu"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func stream(size int) []byte {
	b := make([]byte, size)
	rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func TestKernelsRunOnlyWithNEON(t *testing.T) {
	if _, ours := Must(New(stream(32))).(*aead); ours != cpu.ARM.HasNEON {
		t.Errorf("the use of the kernels is %v, and NEON is %v", ours, cpu.ARM.HasNEON)
	}
	if _, err := New(stream(31)); err == nil {
		t.Error("a short key was accepted")
	}
}

// Each message is sealed and opened, apart and in place, amid bytes that must stay as they are.
func TestAgainstTheLibrary(t *testing.T) {
	data := stream(70 << 10)
	sizes := []int{1<<14 + 1, 1 << 16}
	for size := range 4 * batchSize {
		sizes = append(sizes, size)
	}
	for _, size := range sizes {
		key, nonce, additional, text := data[size:][:32], data[size+32:][:12], data[1:][:size%37], data[size%7:][:size]
		ours := Must(New(key))
		sealed := Must(chacha20poly1305.New(key)).Seal(nil, nonce, text, additional)
		for _, c := range []struct {
			in, out []byte
			run     func(dst, in []byte) []byte
		}{
			{text, sealed, func(dst, in []byte) []byte { return ours.Seal(dst, nonce, in, additional) }},
			{sealed, text, func(dst, in []byte) []byte { return Must(ours.Open(dst, nonce, in, additional)) }},
		} {
			at := size % 17
			buffer := slices.Concat(data[:at], c.in, data[:2*batchSize])
			for _, in := range [][]byte{c.in, buffer[at:][:len(c.in)]} {
				copy(buffer[at:], c.in)
				want := slices.Concat(buffer[:at], c.out, buffer[at+len(c.out):])
				if got := c.run(buffer[:at], in); !bytes.Equal(got, want[:at+len(c.out)]) || !bytes.Equal(buffer, want) {
					t.Fatalf("%d bytes give other %d bytes than the library's, or change their neighbours", len(c.in), len(c.out))
				}
			}
			if !bytes.Equal(c.run(nil, c.in), c.out) {
				t.Fatalf("%d bytes give a wrong result in a new slice", len(c.in))
			}
		}
	}
}

func TestForgeryLeavesNoPlaintext(t *testing.T) {
	ours, nonce, additional := Must(New(stream(32))), stream(12), stream(5)
	for _, size := range []int{0, 1, 2*batchSize + 1} {
		sealed := ours.Seal(nil, nonce, stream(size), additional)
		refuse := func(message []byte) {
			buffer := make([]byte, size)
			if out, err := ours.Open(buffer[:0], nonce, message, additional); err == nil || out != nil || !bytes.Equal(buffer, make([]byte, size)) {
				t.Fatalf("a changed message of %d bytes gives %v, and leaves %x", size, err, buffer)
			}
		}
		for _, part := range [][]byte{nonce, additional, sealed} {
			for i := range part {
				part[i] ^= 1 << (i % 8)
				refuse(sealed)
				part[i] ^= 1 << (i % 8)
			}
		}
		for cut := range sealed {
			refuse(sealed[:cut])
		}
	}
}

// An output that runs over an input would spoil it, and a wrong ciphertext would get a right tag.
func TestOverlapPanicsAsInTheLibrary(t *testing.T) {
	const size, at = 400, 500
	key, nonce := stream(32), stream(12)
	ours, library := Must(New(key)), Must(chacha20poly1305.New(key))
	sealed := library.Seal(nil, nonce, stream(size), make([]byte, 5))
	for name, run := range map[string]func(a cipher.AEAD, dst, memory []byte){
		"plaintext":   func(a cipher.AEAD, dst, memory []byte) { a.Seal(dst, nonce, memory[:size], nil) },
		"sealed data": func(a cipher.AEAD, dst, memory []byte) { a.Seal(dst, nonce, stream(size), memory[:5]) },
		"opened data": func(a cipher.AEAD, dst, memory []byte) { a.Open(dst, nonce, sealed, memory[:5]) },
		"ciphertext": func(a cipher.AEAD, dst, memory []byte) {
			a.Open(dst, nonce, append(memory[:0], sealed...), make([]byte, 5))
		},
	} {
		for start := range 2 * at {
			panics := func(a cipher.AEAD) (did bool) {
				defer func() { did = recover() != nil }()
				buffer := make([]byte, 3*at)
				run(a, buffer[start:start], buffer[at:])
				return false
			}
			if got := panics(ours); got != panics(library) {
				t.Errorf("with an output at %d from the %s, a panic is %v", start-at, name, got)
				break
			}
		}
	}
}

// A key from ChaCha20 never leads to the longest carries, or to a sum beside the prime.
func TestPoly1305AtItsEdges(t *testing.T) {
	number := func(b ...[]byte) *big.Int {
		joined := slices.Concat(b...)
		slices.Reverse(joined)
		return new(big.Int).SetBytes(joined)
	}
	prime := new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 130), big.NewInt(5))
	clamp, _ := new(big.Int).SetString("0ffffffc0ffffffc0ffffffc0fffffff", 16)
	random := rand.New(rand.NewPCG(1, 2))
	edge := func() []byte {
		b := bytes.Repeat([]byte{-byte(random.IntN(2))}, 16)
		b[0] ^= byte(random.IntN(8))
		return b
	}
	for range 20_000 {
		r, s, sum := edge(), edge(), new(big.Int)
		var text []byte
		for range 1 + random.IntN(4) {
			block := edge()
			text = append(text, block...)
			sum.Add(sum, number(block, []byte{1})).Mul(sum, new(big.Int).And(number(r), clamp)).Mod(sum, prime)
		}
		want := sum.Add(sum, number(s)).FillBytes(make([]byte, 17))[1:]
		slices.Reverse(want)
		if got := poly1305((*[32]byte)(slices.Concat(r, s)), text); !bytes.Equal(got[:], want) {
			t.Fatalf("with r = %x and s = %x, the tag of %x is %x, want %x", r, s, text, got, want)
		}
	}
}
