package gcm

import (
	"bytes"
	"crypto/cipher"
	"fmt"
	"slices"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/timing"
)

func both(t testing.TB, key []byte) (ours, standard cipher.AEAD) {
	ours = Must(New(key))
	if _, ok := ours.(SuffixSealer); !ok {
		t.Skip("this machine uses the standard library's AES-GCM")
	}
	standard, _ = newStandard(key)
	return ours, standard
}

// compare seals and opens, apart and in place, at an offset into a buffer whose other bytes must stay as they are.
func compare(t testing.TB, key, nonce, plaintext, additional []byte, offset int) {
	ours, standard := both(t, key)
	sealed := standard.Seal(nil, nonce, plaintext, additional)
	check := func(name string, in, want []byte, run func(dst, in []byte) []byte) {
		for _, inPlace := range []bool{false, true} {
			buffer, source := bytes.Repeat([]byte{0xA5}, offset+len(sealed)+64), in
			if inPlace {
				source = buffer[offset:][:copy(buffer[offset:], in)]
			}
			expected := slices.Clone(buffer)
			copy(expected[offset:], want)
			if got := run(buffer[:offset], source); !bytes.Equal(got, expected[:offset+len(want)]) || !bytes.Equal(buffer, expected) {
				t.Fatalf("%s differs: key %d, text %d, additional %d, offset %d, in place %v", name, len(key), len(plaintext), len(additional), offset, inPlace)
			}
		}
	}
	check("Seal", plaintext, sealed, func(dst, in []byte) []byte { return ours.Seal(dst, nonce, in, additional) })
	check("Open", sealed, plaintext, func(dst, in []byte) []byte {
		out, err := ours.Open(dst, nonce, in, additional)
		if err != nil {
			t.Error(err)
		}
		return out
	})
	if last := len(plaintext) - 1; last >= 0 {
		check("SealWithSuffix", plaintext[:last], sealed, func(dst, in []byte) []byte {
			return ours.(SuffixSealer).SealWithSuffix(dst, nonce, in, plaintext[last], additional)
		})
	}
}

func TestEveryLengthAndAlignment(t *testing.T) {
	text := RandomBytes(17 << 10)
	for _, keySize := range []int{16, 32} {
		for size := range 1<<14 + 257 { // the longest record
			if size < 1100 || keySize == 16 && !testing.Short() {
				compare(t, RandomBytes(keySize), RandomBytes(12), text[size%61:][:size], text[:size%601], size%67)
			}
		}
		for _, size := range []int{0, 1, 255, 256, 257, 800} {
			for offsets := range 32 * 32 {
				compare(t, RandomBytes(keySize), RandomBytes(12), text[offsets/32:][:size], text[:5], offsets%32)
			}
		}
		compare(t, RandomBytes(keySize), RandomBytes(12), RandomBytes(1<<20+1), nil, 0) // the counter carries twice
	}
}

func TestForgeryLeavesNoPlaintext(t *testing.T) {
	ours, _ := both(t, RandomBytes(16))
	for _, size := range []int{0, 1, 256, 700} {
		nonce, additional := RandomBytes(12), RandomBytes(5)
		sealed := ours.Seal(nil, nonce, RandomBytes(size), additional)
		for _, part := range [][]byte{nonce, additional, sealed} {
			for bit := range 8 * len(part) {
				part[bit/8] ^= 1 << (bit % 8)
				buffer := RandomBytes(size)
				if out, err := ours.Open(buffer[:0], nonce, sealed, additional); err == nil || out != nil || !bytes.Equal(buffer, make([]byte, size)) {
					t.Fatalf("a changed message of %d bytes gives %v, and leaves %x", size, err, buffer)
				}
				part[bit/8] ^= 1 << (bit % 8)
			}
		}
		for cut := range sealed {
			if _, err := ours.Open(nil, nonce, sealed[:cut], additional); err == nil {
				t.Fatalf("opened %d bytes of %d", cut, len(sealed))
			}
		}
	}
}

func FuzzAgreesWithTheStandardLibrary(f *testing.F) {
	f.Add(make([]byte, 44), bytes.Repeat([]byte{0xFF}, 600), []byte{23, 3, 3, 0, 0}, true)
	f.Fuzz(func(t *testing.T, seed, plaintext, additional []byte, long bool) {
		seed = slices.Concat(seed, make([]byte, 44))
		key := seed[12:28]
		if long {
			key = seed[12:44]
		}
		compare(t, key, seed[:12], plaintext, additional, 0)
	})
}

func TestTiming(t *testing.T) {
	timing.ByHand(t)
	both(t, RandomBytes(16))
	out := make([]byte, 1024)
	seal := func(in []byte) {
		aead, _ := New(in[:16])
		aead.Seal(out[:0], in[16:28], in[28:], nil)
	}
	experiment := timing.Experiment[[]byte]{Samples: 100000, Run: seal, Prepare: func(fixed bool) []byte {
		in := RandomBytes(700)
		if fixed {
			clear(in)
		}
		return in
	}}
	experiment.WantConstant(t)
	experiment.Run = func(in []byte) {
		if seal(in); in[0] != 0 {
			New(in[:16])
		}
	}
	experiment.WantLeak(t)
}

func BenchmarkGCM(b *testing.B) {
	for name, newAEAD := range map[string]func([]byte) (cipher.AEAD, error){"ours": New, "std": newStandard} {
		key, nonce := RandomBytes(16), RandomBytes(12)
		b.Run(name+"/new", func(b *testing.B) {
			for b.Loop() {
				newAEAD(key)
			}
		})
		aead, _ := newAEAD(key)
		for _, size := range []int{64, 1200, 16384} {
			text := make([]byte, size, size+16)
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					aead.Open(text[:0], nonce, aead.Seal(text[:0], nonce, text, key[:5]), key[:5])
				}
			})
		}
	}
}
