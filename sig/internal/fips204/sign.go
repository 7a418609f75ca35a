package fips204

import (
	"bytes"
	"crypto/rand"
	"errors"
	"math/bits"
	"sync"
)

// maxAttempts leaves a chance of failure below 2⁻²⁵⁶ (Appendix C). NIST's errata raise it from 814.
const maxAttempts = 821

// A workspace is too large for a goroutine's stack.
type workspace struct {
	masks      masks
	y          [maxL]poly     // and then z
	transforms [maxL + 1]poly // of y, or of z and c
	w, w1      [maxK]poly
	c          [1]poly
	t, low     poly
	hint       [maxK]subset
	mu         [64]byte
	commitment [64]byte // c̃
	encodedW1  [maxK * len(packedHigh{})]byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// release destroys the intermediate values, as Section 3.6.3 requires of verifiers too.
// A mask and its signature would give away the key.
func (w *workspace) release() {
	*w = workspace{}
	workspaces.Put(w)
}

// setMessage computes μ from the message as Algorithms 2 and 3 frame it.
func (w *workspace) setMessage(k *publicKey, message, context []byte) {
	hash(w.mu[:], k.tr[:], []byte{0, byte(len(context))}, context, message)
}

// commit returns c̃, the hash of μ and of w1Encode (Algorithm 28).
func (w *workspace) commit(s *Set) []byte {
	size := packedSize(s.highBits)
	for i := range s.k {
		packHigh((*packedHigh)(w.encodedW1[i*size:]), &w.w1[i], s.highBits)
	}
	hash(w.commitment[:s.commitmentSize], w.mu[:], w.encodedW1[:s.k*size])
	return w.commitment[:s.commitmentSize]
}

// challengeTimes returns the product of c and row i of a vector. The next call overwrites it.
func (w *workspace) challengeTimes(vector []poly, i int) *poly {
	innerProduct(&w.t, w.c[:], vector[i:])
	inverseNTT(&w.t)
	return &w.t
}

func (k *privateKey) Sign(message, context []byte) ([]byte, error) {
	var rnd [32]byte
	rand.Read(rnd[:])
	return k.sign(message, context, rnd[:])
}

// sign is ML-DSA.Sign_internal (Algorithm 7).
func (k *privateKey) sign(message, context, rnd []byte) ([]byte, error) {
	if len(context) > maxContext {
		return nil, errors.New("mldsa: the context is longer than 255 bytes")
	}
	w := workspaces.Get().(*workspace)
	defer w.release()
	k.begin(w, message, context, rnd)
	for range maxAttempts {
		if k.attempt(w) == accepted {
			return k.encodeSignature(w), nil
		}
	}
	return nil, errors.New("mldsa: every attempt to sign failed")
}

// encodeSignature is sigEncode (Algorithm 26).
func (s *Set) encodeSignature(w *workspace) []byte {
	signature := append(make([]byte, 0, s.SignatureSize()), w.commitment[:s.commitmentSize]...)
	for i := range s.l {
		signature = appendPacked(signature, &w.y[i], s.gamma1(), s.zBits)
	}
	return s.appendHintVarTime(signature, w.hint[:s.k])
}

// begin computes μ and the seed of the masks.
func (k *privateKey) begin(w *workspace, message, context, rnd []byte) {
	w.setMessage(k.publicKey, message, context)
	hash(w.masks.seed[:], k.key, rnd, w.mu[:])
	w.masks.taken = 0
}

// An outcome says which check ended an attempt.
type outcome int

const (
	accepted outcome = iota
	largeZ
	largeR0
	largeCT0
	largeHint
)

// attempt is the body of the loop in Algorithm 7. It stops at the first polynomial that fails
// a check, so its time shows which that was, but not the coefficient or its sign. That is safe:
// whatever c·s₁ and c·s₂ are, equally many values of y and of w's low bits pass. The last two
// checks see only c, t₀ and w - c·s₂, which then follow from a safe z and from t. FIPS 204
// drops t₀ from the public key for its size, and does not count it as secret (Section 6.1).
func (k *privateKey) attempt(w *workspace) outcome {
	for i := range k.l {
		w.masks.next(&w.y[i], k.Set)
		w.transforms[i] = w.y[i]
		ntt(&w.transforms[i])
	}
	for i := range k.k {
		innerProduct(&w.w[i], w.transforms[:k.l], k.row(i))
		inverseNTT(&w.w[i])
		decompose(&w.w1[i], &w.low, &w.w[i], &k.rounding)
	}
	k.sampleInBall(&w.c[0], w.commit(k.Set))
	ntt(&w.c[0])

	for i := range k.l {
		add(&w.y[i], w.challengeTimes(k.s1, i))
		if reaches(&w.y[i], k.gamma1()-k.beta) {
			return largeZ
		}
	}
	for i := range k.k {
		sub(&w.w[i], w.challengeTimes(k.s2, i))
		decompose(&w.w1[i], &w.low, &w.w[i], &k.rounding)
		if reaches(&w.low, k.gamma2-k.beta) {
			return largeR0
		}
	}
	ones := 0
	for i := range k.k {
		ct0 := w.challengeTimes(k.t0, i)
		if reaches(ct0, k.gamma2) {
			return largeCT0
		}
		add(&w.w[i], ct0) // MakeHint (Algorithm 39)
		decompose(&w.t, &w.low, &w.w[i], &k.rounding)
		differences(&w.hint[i], &w.t, &w.w1[i])
		for _, word := range w.hint[i] {
			ones += bits.OnesCount64(word)
		}
	}
	if ones > k.omega {
		return largeHint
	}
	return accepted
}

// Verify is ML-DSA.Verify_internal (Algorithm 8). Its time may depend on all that it sees.
func (k *publicKey) Verify(message, context, signature []byte) bool {
	if len(signature) != k.SignatureSize() || len(context) > maxContext {
		return false
	}
	hint, ok := k.parseHintVarTime(signature[len(signature)-k.omega-k.k:])
	if !ok {
		return false
	}
	w := workspaces.Get().(*workspace)
	defer w.release()
	commitment, rest := signature[:k.commitmentSize], signature[k.commitmentSize:]
	for i := range k.l {
		z := &w.transforms[i]
		unpack(z, stage(&w.masks.out[0], &rest, k.zBits), k.gamma1(), k.zBits)
		if reaches(z, k.gamma1()-k.beta) {
			return false
		}
		ntt(z)
	}
	k.sampleInBall(&w.transforms[k.l], commitment)
	ntt(&w.transforms[k.l])
	for i := range k.k {
		innerProduct(&w.t, w.transforms[:k.l+1], k.row(i))
		inverseNTT(&w.t)
		decompose(&w.w1[i], &w.low, &w.t, &k.rounding)
		k.useHintVarTime(&w.w1[i], &w.low, hint[i])
	}
	w.setMessage(k, message, context)
	return bytes.Equal(w.commit(k.Set), commitment)
}

// useHintVarTime is the end of Algorithm 40.
func (r *rounding) useHintVarTime(high, low *poly, positions []byte) {
	for _, j := range positions {
		step := r.wrap - 1
		if low[j] > 0 {
			step = 1
		}
		high[j] = (high[j] + int32(step)) % int32(r.wrap)
	}
}
