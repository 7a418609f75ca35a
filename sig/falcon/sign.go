package falcon

import (
	"crypto"
	"crypto/rand"
	"crypto/sha3"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/hybridtls/hybridtls/sig/falcon/internal/fft"
	"github.com/hybridtls/hybridtls/sig/falcon/internal/gauss"
	"github.com/hybridtls/hybridtls/sig/falcon/internal/modq"
)

// maxAttempts is out of a sound machine's reach: the likeliest reason to try
// again, a signature too long for its padding, comes once in a thousand.
const maxAttempts = 32

var errFault = errors.New("falcon: signing failed its own check; the machine or the key's memory is faulty")

// Sign signs the whole message, so opts must be nil or crypto.Hash(0).
//
// The reader is ignored, and randomness always comes from crypto/rand: two
// different signatures of one message with one nonce would reveal the key.
func (k *PrivateKey) Sign(_ io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	if k == nil || k.secret == nil {
		return nil, errEmptyKey
	}
	if opts != nil && opts.HashFunc() != 0 {
		return nil, fmt.Errorf("falcon: cannot sign a %v digest; pass the whole message and crypto.Hash(0)", opts.HashFunc())
	}
	if floatsAreSoft() {
		return nil, errSoftFloat
	}
	var random [nonceSize + seedSize]byte
	rand.Read(random[:])
	defer clear(random[:])
	return k.sign(message, random[:nonceSize], random[nonceSize:])
}

// A workspace is the memory for one signature. It is pooled, and zero when idle.
type workspace struct {
	sampler gauss.Sampler
	pair    [maxDegree]fft.Complex
	scratch [maxDegree]fft.Complex
	s1, s2  [maxDegree]int16
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// sign is Sign (Algorithm 10), with its two loops made into one. The nonce is r,
// and the seed drives the sampler.
func (k *PrivateKey) sign(message, nonce, seed []byte) ([]byte, error) {
	s, n := k.public.scheme, k.public.scheme.n()
	w := workspaces.Get().(*workspace)
	defer func() {
		*w = workspace{}
		workspaces.Put(w)
	}()

	var c [maxDegree]uint16
	hashToPointVarTime(c[:n], nonce, message)

	seeds := sha3.NewSHAKE256()
	seeds.Write(seed)
	defer seeds.Reset()
	head := append(append(make([]byte, 0, s.maxSize), byte(signatureHeader+s.logn)), nonce...)

	// Whether an attempt fails depends on (s1, s2) alone, whose distribution is
	// the same under every basis of the lattice.
	for range maxAttempts {
		w.sampler.Seed(seeds)
		s1, s2 := k.secret.shortVector(w, c[:n])
		if squaredNorm(s1)+squaredNorm(s2) > s.normBound {
			continue
		}
		signature, ok := compressVarTime(head, s2)
		if !ok || s.padded && len(signature) > s.paddedSize {
			continue
		}
		if s.padded {
			signature = append(signature, make([]byte, s.paddedSize-len(signature))...)
		}
		// A miscalculated signature can give the key away.
		if k.public.verify(message, signature) != nil {
			break
		}
		return signature, nil
	}
	return nil, errFault
}

// shortVector samples a lattice point near (c, 0), and returns the difference
// (Algorithm 10, lines 3, 6, 7 and 9).
func (t *trapdoor) shortVector(w *workspace, c modq.Poly) (s1, s2 []int16) {
	n := len(c)
	point, pair := fft.From(w.scratch[:n/2], c), fft.Poly(w.pair[:n])
	z0, z1 := pair.Halves()

	// In the basis, (c, 0) has the coordinates (−c·F/q, c·f/q).
	z0.Mul(point, t.F)
	z0.Scale(-1.0 / modq.Q)
	z1.Mul(point, t.f)
	z1.Scale(1.0 / modq.Q)
	t.tree.ffSampling(&w.sampler, pair, w.scratch[:n])

	s1, s2 = w.s1[:n], w.s2[:n]
	sum := fft.Poly(w.scratch[:n/2])
	sum.Mul(z0, t.f)
	sum.AddMul(z1, t.F)
	fft.Round(s2, sum)
	sum.Mul(z0, t.g)
	sum.AddMul(z1, t.G)
	fft.Round(s1, sum)
	for i := range s1 {
		s1[i] = int16(c[i]) - s1[i]
	}
	return s1, s2
}
