package sike

import (
	"bytes"
	"slices"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// fuzzSets seeds f with one honest input for each set, and gives the target that
// set's first key. Inputs keep their length unless set has its top bit, since
// little is learnt from a wrong one.
func fuzzSets(f *testing.F, honest func(*PrivateKey) []byte, target func(t *testing.T, key *PrivateKey, input, honest []byte)) {
	var keys []*PrivateKey
	var inputs [][]byte
	for i, s := range someSchemes() {
		keys = append(keys, firstKey(s))
		inputs = append(inputs, honest(keys[i]))
		f.Add(uint8(i), inputs[i])
		f.Add(uint8(i), []byte{})
		f.Add(uint8(i)|0x80, []byte{})
	}
	f.Fuzz(func(t *testing.T, set uint8, input []byte) {
		i := int(set) % len(keys)
		if set < 0x80 {
			input = slices.Concat(input, make([]byte, len(inputs[i])))[:len(inputs[i])]
		}
		before := slices.Clone(input)
		target(t, unspent(keys[i]), input, inputs[i])
		if !bytes.Equal(input, before) {
			t.Error("the input was changed")
		}
	})
}

func FuzzPublicKey(f *testing.F) {
	fuzzSets(f, (*PrivateKey).PublicKey, func(t *testing.T, key *PrivateKey, public, honest []byte) {
		s := key.scheme
		secret, ciphertext, err := s.encapsulate(public, make([]byte, s.secretSize))
		agreed := err == nil && bytes.Equal(secret, Must(key.Decapsulate(ciphertext)))
		if agreed != bytes.Equal(public, honest) {
			t.Errorf("agreed = %v, error = %v", agreed, err)
		}
	})
}

func FuzzCiphertext(f *testing.F) {
	honest := func(key *PrivateKey) []byte {
		_, ciphertext := seal(key.scheme, key)
		return ciphertext
	}
	fuzzSets(f, honest, func(t *testing.T, key *PrivateKey, ciphertext, honest []byte) {
		s := key.scheme
		secret, err := key.Decapsulate(ciphertext)
		if (err == nil) != (len(ciphertext) == len(honest)) {
			t.Fatalf("%d bytes: error = %v", len(ciphertext), err)
		}
		if err != nil {
			return
		}
		accepted := bytes.Equal(secret, hash(s.secretSize, make([]byte, s.secretSize), ciphertext))
		if !accepted && !bytes.Equal(secret, rejectionSecret(key, ciphertext)) {
			t.Fatal("the secret is neither the sender's nor the rejection secret")
		}
		// A compressed set accepts some other coefficients for the same kernel.
		fixed := 0
		if s.compressed {
			fixed = 4 * s.exchange().Sizes().Scalar
		}
		if accepted && !bytes.Equal(ciphertext[fixed:], honest[fixed:]) || !accepted && bytes.Equal(ciphertext, honest) {
			t.Errorf("accepted = %v", accepted)
		}
	})
}

func FuzzPrivateKey(f *testing.F) {
	fuzzSets(f, (*PrivateKey).Bytes, func(t *testing.T, key *PrivateKey, encoded, honest []byte) {
		loaded, err := key.scheme.NewPrivateKey(encoded)
		if err == nil && !bytes.Equal(loaded.(*PrivateKey).Bytes(), encoded) {
			t.Error("the key encodes differently")
		}
		if err != nil && bytes.Equal(encoded, honest) {
			t.Error(err)
		}
	})
}
