package fips204

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// search returns the first message whose deterministic signature is wanted, given its failed attempts.
func search(t *testing.T, k *privateKey, wanted func(failures []outcome, signature []byte) bool) (message, signature []byte) {
	t.Helper()
	if !Accelerated {
		t.Skip("the search is slow without kernels")
	}
	w := new(workspace)
	for i := range 50_000 {
		message = []byte(strconv.Itoa(i))
		k.begin(w, message, nil, zeros)
		var failures []outcome
		for result := k.attempt(w); result != accepted; result = k.attempt(w) {
			failures = append(failures, result)
		}
		if signature = k.encodeSignature(w); wanted(failures, signature) {
			return message, signature
		}
	}
	t.Fatal("no message takes this path")
	return nil, nil
}

func wantCirclSignature(t *testing.T, k *privateKey, message []byte) {
	t.Helper()
	theirs := Must(k.Circl.UnmarshalBinaryPrivateKey(k.Expanded()))
	if !bytes.Equal(Must(k.sign(message, nil, zeros)), k.Circl.Sign(theirs, message, nil)) {
		t.Errorf("circl signs %q differently", message)
	}
}

func (s *Set) largestZ(signature []byte) (largest int) {
	rest := signature[s.commitmentSize:]
	for range s.l {
		var z poly
		unpack(&z, stage(new(packed), &rest, s.zBits), s.gamma1(), s.zBits)
		largest = max(largest, int(slices.Max(z[:])), -int(slices.Min(z[:])))
	}
	return largest
}

func TestRareSignatures(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set) {
		k := s.deriveKey(zeros)
		for name, wanted := range map[string]func([]outcome, []byte) bool{
			"many rejections": func(failures []outcome, _ []byte) bool { return len(failures) >= 24 },
			"too many hints":  func(failures []outcome, _ []byte) bool { return slices.Contains(failures, largeHint) },
			"a full hint":     func(_ []outcome, b []byte) bool { return int(b[len(b)-1]) == s.omega },
			"the largest z":   func(_ []outcome, b []byte) bool { return s.largestZ(b) == s.gamma1()-s.beta-1 },
		} {
			t.Run(name, func(t *testing.T) {
				message, signature := search(t, k, wanted)
				wantCirclSignature(t, k, message)
				wantVerdict(t, true, k, message, nil, signature)
			})
		}
	})
}

// A signer whose β is too small by one makes signatures with z, or attempts with r₀, just out of range.
func TestJustOutOfRange(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set) {
		lax := *s
		lax.beta--
		k, careless := s.deriveKey(zeros), lax.deriveKey(zeros)
		message, signature := search(t, careless, func(_ []outcome, b []byte) bool { return s.largestZ(b) == s.gamma1()-s.beta })
		if !careless.Verify(message, nil, signature) {
			t.Fatal("the signature has another fault")
		}
		wantVerdict(t, false, k, message, nil, signature)
		wantCirclSignature(t, k, message)

		i := -1
		message, _ = search(t, careless, func(_ []outcome, b []byte) bool {
			i++
			return s.largestZ(b) < s.gamma1()-s.beta && !bytes.Equal(b, Must(k.sign([]byte(strconv.Itoa(i)), nil, zeros)))
		})
		wantCirclSignature(t, k, message)
	})
}

// Only in ML-DSA-44 can c·t₀ reach γ₂, and it takes a t₀ that no seed is likely to give.
func TestLargeCT0(t *testing.T) {
	k := MLDSA44.deriveKey(zeros)
	clear(k.t0)
	for j := range n {
		k.t0[0][j] = t0Top
	}
	k.expanded = k.expanded[:len(k.expanded)-k.k*packedSize(dropped)]
	for i := range k.t0 {
		k.expanded = appendPacked(k.expanded, &k.t0[i], t0Top, dropped)
		ntt(&k.t0[i])
	}
	message, _ := search(t, k, func(failures []outcome, _ []byte) bool { return slices.Contains(failures, largeCT0) })
	wantCirclSignature(t, k, message)
}

// The first three faults keep the set of ones, so only the rules of the encoding refuse them.
func TestMalformedHints(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set) {
		k := s.deriveKey(zeros)
		good := Must(k.sign(nil, nil, zeros))
		wantVerdict(t, true, k, nil, nil, good)
		if counts := good[len(good)-s.k:]; counts[0] < 2 || int(counts[s.k-1]) == s.omega {
			t.Fatal("this hint does not suit the test: ", counts)
		}
		for name, spoil := range map[string]func(positions, counts []byte){
			"out of order": func(p, _ []byte) { p[0], p[1] = p[1], p[0] },
			"padding":      func(p, _ []byte) { p[len(p)-1] = 1 },
			"repeated": func(p, counts []byte) {
				copy(p[1:], p)
				for i := range counts {
					counts[i]++
				}
			},
			"falling count": func(_, counts []byte) { counts[1] = counts[0] - 1 },
			"count above ω": func(p, counts []byte) { counts[s.k-1] = byte(len(p) + 1) },
			"count of 255":  func(_, counts []byte) { counts[0] = 255 },
		} {
			t.Run(name, func(t *testing.T) {
				signature := bytes.Clone(good)
				hint := signature[len(good)-s.omega-s.k:]
				spoil(hint[:s.omega], hint[s.omega:])
				if _, ok := s.parseHintVarTime(hint); ok {
					t.Error("the hint was parsed")
				}
				wantVerdict(t, false, k, nil, nil, signature)
			})
		}
	})
}

func TestLimitOnAttempts(t *testing.T) {
	const meanAttempts = 5.14 // of ML-DSA-65, the most in Table 1 with the errata
	if chance := maxAttempts * math.Log2(1-1/meanAttempts); chance > -256 {
		t.Errorf("signing fails with a chance of 2^%.1f", chance)
	}
	if maxAttempts*maxL > 1<<16 {
		t.Error("the masks' counter of two bytes can wrap, and repeat a mask")
	}
	hopeless := *MLDSA44
	hopeless.beta = hopeless.gamma2
	if signature, err := hopeless.deriveKey(zeros).Sign(nil, nil); signature != nil || err == nil {
		t.Errorf("with no attempt accepted, got %d bytes and the error %v", len(signature), err)
	}
}
