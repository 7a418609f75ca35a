package sike

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func seal(s *Scheme, key *PrivateKey) (secret, ciphertext []byte) {
	secret, ciphertext, err := s.encapsulate(key.PublicKey(), make([]byte, s.secretSize))
	if err != nil {
		panic(err)
	}
	return secret, ciphertext
}

func rejectionSecret(key *PrivateKey, ciphertext []byte) []byte {
	n := key.scheme.secretSize
	return hash(n, key.Bytes()[:n], ciphertext)
}

func TestFreshKeys(t *testing.T) {
	each(t, someSchemes(), func(t *testing.T, s *Scheme) {
		key := Must(s.GenerateKey())
		secret, ciphertext, err := s.Encapsulate(key.PublicKey())
		if err != nil || len(key.PublicKey()) != s.PublicKeySize() || len(ciphertext) != s.CiphertextSize() {
			t.Fatalf("a key of %d bytes gave a ciphertext of %d: %v", len(key.PublicKey()), len(ciphertext), err)
		}
		encoded := key.(*PrivateKey).Bytes()
		loaded := Must(s.NewPrivateKey(encoded))
		clear(encoded)
		if !bytes.Equal(Must(loaded.Decapsulate(ciphertext)), secret) {
			t.Error("the loaded key gives another secret")
		}
		if again, _, _ := s.Encapsulate(key.PublicKey()); bytes.Equal(again, secret) {
			t.Error("two encapsulations gave the same secret")
		}
	})
}

func TestLengths(t *testing.T) {
	each(t, someSchemes(), func(t *testing.T, s *Scheme) {
		key := firstKey(s)
		for _, off := range []int{-1, 1} {
			_, _, err := s.Encapsulate(make([]byte, s.PublicKeySize()+off))
			WantError(t, err, fmt.Sprint("want ", s.PublicKeySize()))
			_, err = key.Decapsulate(make([]byte, s.CiphertextSize()+off))
			WantError(t, err, fmt.Sprint("want ", s.CiphertextSize()))
			_, err = s.NewPrivateKey(make([]byte, len(key.Bytes())+off))
			WantError(t, err, fmt.Sprint("want ", len(key.Bytes())))
		}
	})
}

func TestMalformedPublicKeys(t *testing.T) {
	type alteration struct {
		name, want string
		alter      func(b []byte)
	}
	each(t, someSchemes(), func(t *testing.T, s *Scheme) {
		size := s.PublicKeySize()
		cases := []alteration{
			{"zeros", "no usable curve", func(b []byte) { clear(b) }},
			{"unreduced", "not below p", func(b []byte) { b[size-1] = 0xFF }},
			{"one zero", "no usable curve", func(b []byte) { clear(b[:size/3]) }},
			{"x = 1, 1, 1 gives A = -2", "no usable curve", func(b []byte) { clear(b); b[0], b[size/3], b[2*size/3] = 1, 1, 1 }},
			{"another curve", "right order", func(b []byte) { b[0] ^= 1 }},
		}
		if s.compressed {
			t1, t2, flips := size-3, size-2, size-1
			a := t1 - s.exchange().Sizes().Kernel
			cases = []alteration{
				{"large u3", "coefficient", func(b []byte) { b[a-1] = 0xFF }},
				{"unreduced A", "not below p", func(b []byte) { b[t1-1] = 0xFF }},
				{"A = 0", "no usable curve", func(b []byte) { clear(b[a:t1]) }},
				{"A = 2", "no usable curve", func(b []byte) { clear(b[a:t1]); b[a] = 2 }},
				{"t1 = 0", "last three bytes", func(b []byte) { b[t1] &= 0x80 }},
				{"t1 = t2", "last three bytes", func(b []byte) { b[t2] = b[t1] & 0x7F }},
				{"unused flip bit", "last three bytes", func(b []byte) { b[flips] |= 4 }},
				{"needless swap", "last three bytes", func(b []byte) { clear(b[:a/3]); b[0] = 1; b[t1] |= 0x80 }},
				{"determinant 0", "not independent", func(b []byte) { clear(b[:a]) }},
				{"21 repeats 20", "not independent", func(b []byte) { b[t1], b[t2], b[flips] = b[t1]&0x80|20, 21, 0 }},
				{"R flipped", "not on its curve", func(b []byte) { b[flips] ^= 1 }},
				{"S flipped", "not on its curve", func(b []byte) { b[flips] ^= 2 }},
				{"both flipped", "not on its curve", func(b []byte) { b[flips] ^= 3 }},
			}
		}
		key := firstKey(s)
		for _, c := range cases {
			public := key.PublicKey()
			c.alter(public)
			_, _, err := s.Encapsulate(public)
			WantError(t, err, c.want)
		}
	})
}

func TestFlippedBits(t *testing.T) {
	each(t, someSchemes(), func(t *testing.T, s *Scheme) {
		random, key, count := rand.New(rand.NewPCG(1, 2)), firstKey(s), 8
		if testing.Short() {
			count = 1
		}
		secret, ciphertext := seal(s, key)
		public, private := key.PublicKey(), key.Bytes()
		for i := range count {
			// One bit from each stretch, and the very last.
			pick := func(n int) int { return min((i*n+random.IntN(n))/max(count-1, 1), n-1) }

			bit := pick(8 * len(ciphertext))
			bad := Flipped(ciphertext, bit)
			if got := Must(unspent(key).Decapsulate(bad)); !bytes.Equal(got, rejectionSecret(key, bad)) {
				t.Errorf("bit %d of the ciphertext: did not get the rejection secret", bit)
			}

			bit = pick(8 * len(public))
			if sent, text, err := s.encapsulate(Flipped(public, bit), make([]byte, s.secretSize)); err == nil {
				if bytes.Equal(sent, secret) || bytes.Equal(sent, Must(unspent(key).Decapsulate(text))) {
					t.Errorf("bit %d of the public key changes nothing", bit)
				}
			}

			bit = 8*s.secretSize + pick(8*(len(private)-s.secretSize))
			_, err := s.NewPrivateKey(Flipped(private, bit))
			WantError(t, err, "invalid")
		}

		// The first part of a private key shows only in rejections.
		other, bad := Must(s.NewPrivateKey(Flipped(private, 0))), make([]byte, len(ciphertext))
		if bytes.Equal(Must(other.Decapsulate(bad)), Must(key.Decapsulate(bad))) {
			t.Error("the rejection secret does not depend on the key")
		}
	})
}

func TestOnlyCompressedKeysAreSpent(t *testing.T) {
	for s, want := range map[*Scheme]int32{P434(): 4, P434Compressed(): 1} {
		key := firstKey(s)
		secret, ciphertext := seal(s, key)
		_, err := key.Decapsulate(nil)
		WantError(t, err, "0 bytes") // and it does not count
		var successes atomic.Int32
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				if got, err := key.Decapsulate(ciphertext); bytes.Equal(got, secret) {
					successes.Add(1)
				} else {
					WantError(t, err, "only once")
				}
			})
		}
		group.Wait()
		if successes.Load() != want {
			t.Errorf("%s: %d decapsulations, want %d", s, successes.Load(), want)
		}
	}
}

func TestKeysDoNotPrint(t *testing.T) {
	key := firstKey(P434())
	_, parts := key.secrets()
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x", "%d"} {
		for _, value := range []any{key, *key, struct{ k PrivateKey }{*key}, struct{ k *PrivateKey }{key}} {
			text := fmt.Sprintf(verb, value)
			for _, form := range []string{"%d", "%x", "%s"} {
				if strings.Contains(text, strings.Trim(fmt.Sprintf(form, parts.Scalar), "[]")) {
					t.Errorf("%s of a %T shows the scalar", verb, value)
				}
			}
		}
	}
}
