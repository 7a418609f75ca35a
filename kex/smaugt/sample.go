package smaugt

import (
	"crypto/sha3"
	"encoding/binary"

	"github.com/hybridtls/hybridtls/internal/asm/keccak"
	"github.com/hybridtls/hybridtls/kex/internal/packing"
)

// shake fills out with SHAKE256 of a seed and a suffix.
func shake(out, seed []byte, suffix ...byte) {
	h := sha3.NewSHAKE256()
	h.Write(seed)
	h.Write(suffix)
	h.Read(out)
}

// expandRow sets row i of the matrix A, each entry from a stream of its own.
func (s *scheme) expandRow(row []poly, rho []byte, i int) {
	var streams [maxRank * n * maxLogQ / 8]byte
	var prefix [seedSize + 1]byte
	prefix[copy(prefix[:], rho)] = byte(i)
	keccak.SHAKE128.Numbered(streams[:s.k*packedSize(s.logQ)], packedSize(s.logQ), prefix[:])
	unpack(row, streams[:], s.logQ)
}

// The parts of a secret's stream end at these offsets.
const (
	wordsEnd  = 2 * n
	sparesEnd = wordsEnd + 2*52
	signsEnd  = sparesEnd + n/8
)

// sampleSecret gives s exactly weight coefficients of ±1.
func (s *ternary) sampleSecret(sigma []byte, index byte, weight int) {
	var stream [signsEnd]byte
	for attempt := byte(0); ; attempt++ { // a second has a chance below 2⁻²⁵⁶
		if shake(stream[:], sigma, index, attempt); s.place(&stream, weight) {
			return
		}
	}
}

// place draws for each position whether it is one of the zeros that are left, and
// reports whether the spare words sufficed. Its time shows which words were unfit
// for a uniform draw. That is harmless, since the draws that are kept do not depend on it.
func (s *ternary) place(stream *[signsEnd]byte, weight int) bool {
	zeros, spares := uint32(n-weight), stream[wordsEnd:sparesEnd]
	for t := range n {
		left := uint32(n - t)
		product := uint32(binary.LittleEndian.Uint16(stream[2*t:])) * left
		for ; product&0xFFFF < 1<<16%left; spares = spares[2:] {
			if len(spares) == 0 {
				return false
			}
			product = uint32(binary.LittleEndian.Uint16(spares)) * left
		}
		isZero := (product>>16 - zeros) >> 31
		zeros -= isZero
		positive := uint16(stream[sparesEnd+t/128*16+t%16] >> (t / 16 % 8) & 1)
		s.set(t, (2*positive-1)&uint16(isZero-1))
	}
	return true
}

// sampleNoise approximates a Gaussian of deviation 1.0625. Ten bytes serve eight
// coefficients: the first nine each have one bit of their numbers, and the last their signs.
func (e *poly) sampleNoise(sigma []byte, index byte) {
	var stream [n / 8 * 10]byte
	shake(stream[:], sigma, index)
	for g := range n / 8 {
		group := (*[10]byte)(stream[10*g:])
		one, two, three := atLeast(group, 191), atLeast(group, 438), atLeast(group, 505)
		for bit := range 8 {
			magnitude, negative := uint16(one>>bit&1+two>>bit&1+three>>bit&1), uint16(group[9]>>bit&1)
			e[8*g+bit] = (magnitude ^ -negative) + negative
		}
	}
}

// atLeast compares the eight numbers of a group with a public threshold, from their lowest bits up.
func atLeast(group *[10]byte, threshold uint) byte {
	result := byte(0xFF)
	for i, bits := range group[:9] {
		unset := byte(threshold>>i&1) - 1
		result = result&bits | (result|bits)&unset
	}
	return result
}

// sampleEphemeral sets r from the seed τ. The low bits of a coefficient's draw say whether it is zero.
func (s *scheme) sampleEphemeral(r []ternary, tau []byte) {
	var streams [maxRank * n * 4 / 8]byte
	var draws [maxRank]poly
	keccak.SHAKE256.Numbered(streams[:s.k*packedSize(s.beta)], packedSize(s.beta), tau)
	unpack(draws[:s.k], streams[:], s.beta)
	for i := range r {
		for t, z := range &draws[i] {
			var nonzero, negative uint16
			switch s.beta {
			case 2:
				nonzero, negative = z^z>>1, z>>1
			case 3:
				nonzero, negative = z&(z>>1), z>>2
			case 4:
				nonzero, negative = (z|z>>1)&(z>>2), z>>3
			}
			r[i].set(t, (1-2*negative)&-(nonzero&1))
		}
	}
}

func packedSize(width uint) int { return n * int(width) / 8 }

// unpack fills the polynomials from the start of b. Every string is valid.
func unpack(polys []poly, b []byte, width uint) {
	for i := range polys {
		packing.Read(polys[i][:], b[i*packedSize(width):], width, 1<<width)
	}
}
