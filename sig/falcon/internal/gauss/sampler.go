// Package gauss draws from Falcon's discrete Gaussian distributions. Comments
// cite version 1.2 of the specification, whose Section 3.9.3 has the sampler.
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
	if !(weight >= baseWeight && 0 < ratio && ratio < 1) { // NaN fails too
		return Deviation{}, false
	}
	return Deviation{weight, fixed(ratio)}, true
}

// fixed scales x in [0, 1) by 2⁶⁴, keeping 63 bits. It converts through int64
// because the conversion to uint64 branches.
func fixed(x float64) uint64 {
	if bits.UintSize == 32 {
		return fixedInPieces(x)
	}
	return uint64(int64(x*(1<<63))) << 1
}

// fixedInPieces is for machines on which the conversion to int64 branches too. Each step is exact.
func fixedInPieces(x float64) uint64 {
	x = float64(x * (1 << 31))
	high := int32(x)
	x = float64((x - float64(high)) * (1 << 16))
	middle := int32(x)
	low := int32((x - float64(middle)) * (1 << 16))
	return uint64(int64(high)<<32+int64(middle)<<16+int64(low)) << 1
}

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

// SamplerZ is Algorithm 15. It returns an integer from the discrete Gaussian
// around mu, |mu| < 2³¹.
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

		// BerExp's first byte nearly always decides, and an estimate is then enough.
		// Two of its 256 values need the exact threshold, whatever that is.
		margin := int32(s.readByte()) - estimate(x, sigma.scale)
		if uint8(margin) < 2 {
			s.offset--
			if s.below(threshold(x, sigma.scale)) {
				return float64(floor + z)
			}
		} else if margin < 0 {
			return float64(floor + z)
		}
	}
}

// baseSampler is BaseSampler (Algorithm 12). It counts the entries of rcdt above a
// uniform 72-bit value. It is unrolled, since it takes much of a signature's time.
func baseSampler(hi, lo uint64) int32 {
	wide := func(i int) uint64 {
		_, borrow := bits.Sub64(lo, rcdt[i].lo, 0)
		return (hi - rcdt[i].hi - borrow) >> 63
	}
	// The other entries are below 2⁶³, and so is any value that they exceed.
	narrow := func(i int) uint64 { return (lo - rcdt[i].lo) >> 63 }
	tail := narrow(5) + narrow(6) + narrow(7) + narrow(8) + narrow(9) + narrow(10) + narrow(11) +
		narrow(12) + narrow(13) + narrow(14) + narrow(15) + narrow(16) + narrow(17)
	small := uint64(int64((hi-1)&^lo) >> 63)
	return int32(wide(0) + wide(1) + wide(2) + wide(3) + wide(4) + tail&small)
}

// estimate returns the top byte of threshold(x, scale), or one less. Its
// quadratic for 2^(−f) on [0, 1) is off by less than a third of that byte's unit.
func estimate(x float64, scale uint64) int32 {
	exponent := int32(x * (1 << 16 / math.Ln2))
	k, f := exponent>>16, int64(exponent&0xFFFF)
	k |= (63 - k) >> 31
	power := 65451<<32 - (43850<<16-11244*f)*f // scaled by 2⁴⁸
	return int32((power>>24*int64(scale>>48)>>(k&63) - 1<<31) >> 32)
}

// threshold returns about scale·e^(−x), for x ≥ 0. It is the first half of BerExp
// (Algorithm 14, lines 1 to 4), with ApproxExp (Algorithm 13) written inline.
func threshold(x float64, scale uint64) uint64 {
	k := int32(x * (1 / math.Ln2))
	rho := fixed(x - float64(float64(k)*math.Ln2))
	times := func(y uint64) uint64 {
		product, _ := bits.Mul64(rho, y)
		return product
	}
	c := &expPolynomial
	y := c[4] - times(c[3]-times(c[2]-times(c[1]-times(c[0]))))
	y = c[8] - times(c[7]-times(c[6]-times(c[5]-times(y))))
	y = c[12] - times(c[11]-times(c[10]-times(c[9]-times(y))))
	y, _ = bits.Mul64(scale, y)
	k |= (63 - k) >> 31 // with the mask below, min(k, 63)
	return (2*y - 1) >> (k & 63)
}

// below is the second half of BerExp (Algorithm 14, lines 5 to 10). It reports
// whether a uniform 64-bit value is less than t, and draws only as many bytes as
// it takes to tell. Each one ties with a chance of 1/256 whatever t is, so their
// number says nothing about t.
func (s *Sampler) below(t uint64) bool {
	for range 8 {
		if random, top := s.readByte(), byte(t>>56); random != top {
			return random < top
		}
		t <<= 8
	}
	return false
}
