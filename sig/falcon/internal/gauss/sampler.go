// Package gauss draws from Falcon's discrete Gaussian distributions.
package gauss

import (
	"crypto/sha3"
	"encoding/binary"
	"math"
	"math/bits"
)

const (
	sigmaMax = 1.8205
	// baseWeight is 1/(2σ²) for the half-Gaussian that proposes candidates.
	baseWeight = 1 / (2 * sigmaMax * sigmaMax)
)

// A Deviation is a standard deviation σ′, prepared for [Sampler.SamplerZ].
type Deviation struct {
	weight float64 // 1/(2σ′²)
	scale  uint64  // σ_min/σ′, scaled by 2⁶⁴
}

// NewDeviation prepares σ′ from its inverse. It reports false unless σ′ lies
// between sigmaMin and sigmaMax, outside which samples would be biased.
func NewDeviation(inverse, sigmaMin float64) (Deviation, bool) {
	weight, ratio := float64(inverse*inverse)/2, float64(inverse*sigmaMin)
	if !(weight >= baseWeight && ratio < 1) { // NaN fails too
		return Deviation{}, false
	}
	return Deviation{weight, fixed(ratio)}, true
}

// fixed scales x in [0, 1) by 2⁶⁴, keeping 63 bits. It converts through int64
// because the conversion to uint64 branches.
func fixed(x float64) uint64 { return uint64(int64(x*(1<<63))) << 1 }

// A Sampler draws integers for signatures. It must be seeded before use.
type Sampler struct {
	buf    [bufferSize]byte
	offset uint
	cipher cipher
}

// Seed restarts the sampler's generator with the next 56 bytes of random.
func (s *Sampler) Seed(random *sha3.SHAKE) {
	seed := s.buf[:seedSize]
	random.Read(seed)
	s.cipher = newCipher(seed)
	s.refill()
}

func (s *Sampler) refill() {
	s.cipher.next(&s.buf)
	s.offset = 0
}

func (s *Sampler) readByte() byte {
	if s.offset >= bufferSize {
		s.refill()
	}
	s.offset++
	return s.buf[(s.offset-1)%bufferSize]
}

// SamplerZ returns an integer from the discrete Gaussian around mu, |mu| < 2³¹.
//
// Timing shows the number of trials. The factor σ_min/σ′ in each trial's chance
// makes that number independent of mu, of σ′ and of the result.
func (s *Sampler) SamplerZ(mu float64, sigma *Deviation) float64 {
	floor := int32(mu)
	floor -= int32(math.Float64bits(mu-float64(floor)) >> 63)
	r := mu - float64(floor)
	for {
		// The reference skips the last 9 bytes even though they would do.
		if s.offset >= bufferSize-9 {
			s.refill()
		}
		random := s.buf[s.offset:][:10]
		s.offset += 10
		z0 := baseSampler(uint64(random[8]), binary.LittleEndian.Uint64(random))
		b := int32(random[9] & 1)
		z := b + (2*b-1)*z0

		d := float64(z) - r
		x := float64(float64(d*d)*sigma.weight) - float64(float64(z0*z0)*baseWeight)
		if s.below(threshold(x, sigma.scale)) {
			return float64(floor + z)
		}
	}
}

// baseSampler counts the entries of rcdt above a uniform 72-bit value.
func baseSampler(hi, lo uint64) int32 {
	var count uint64
	for i := range rcdt {
		_, borrow := bits.Sub64(lo, rcdt[i].lo, 0)
		_, borrow = bits.Sub64(hi, rcdt[i].hi, borrow)
		count += borrow
	}
	return int32(count)
}

// threshold returns about scale·e^(−x), for x ≥ 0.
func threshold(x float64, scale uint64) uint64 {
	k := int32(x * (1 / math.Ln2))
	rho := fixed(x - float64(float64(k)*math.Ln2))
	y := expPolynomial[0]
	for _, c := range expPolynomial[1:] {
		product, _ := bits.Mul64(rho, y)
		y = c - product
	}
	y, _ = bits.Mul64(scale, y)
	k |= (63 - k) >> 31 // with the mask below, min(k, 63)
	return (2*y - 1) >> (k & 63)
}

// below reports whether a uniform 64-bit value is less than t. It draws only as
// many bytes as it takes to tell. Each one ties with a chance of 1/256 whatever
// t is, so their number says nothing about t.
func (s *Sampler) below(t uint64) bool {
	for range 8 {
		if random, top := s.readByte(), byte(t>>56); random != top {
			return random < top
		}
		t <<= 8
	}
	return false
}
