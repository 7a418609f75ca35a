package smaugt

import (
	"encoding/binary"
	"slices"

	"github.com/hybridtls/hybridtls/internal/asm/keccak"
	"github.com/hybridtls/hybridtls/kex/internal/packing"
)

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

// sampleSecret gives each polynomial exactly its weight in coefficients of ±1.
func (s *scheme) sampleSecret(secret []ternary, sigma []byte) {
	var streams [maxRank * signsEnd]byte
	var placed [maxRank]bool
	for attempt := byte(0); slices.Contains(placed[:s.k], false); attempt++ { // a second has a chance below 2⁻²⁵⁶
		keccak.SHAKE256.Stepped(streams[:s.k*signsEnd], signsEnd, sigma, s.k, attempt)
		for i := range secret {
			placed[i] = placed[i] || secret[i].place((*[signsEnd]byte)(streams[i*signsEnd:]), s.weight)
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

const noiseSize = n / 8 * 10

func (s *scheme) sampleNoise(e []poly, sigma []byte) {
	var streams [maxRank * noiseSize]byte
	keccak.SHAKE256.Stepped(streams[:s.k*noiseSize], noiseSize, sigma, s.k)
	for i := range e {
		e[i].setNoise(streams[i*noiseSize:])
	}
}

// setNoise approximates a Gaussian of deviation 1.0625. Ten bytes serve eight
// coefficients: the first nine each have one bit of their numbers, and the last their signs.
func (e *poly) setNoise(stream []byte) {
	for start := 0; start < n; start += 64 {
		var planes [10]uint64 // each has one bit of 64 coefficients
		groups := (*[80]byte)(stream[start/8*10:])
		for i := range planes {
			planes[i] = binary.LittleEndian.Uint64([]byte{
				groups[i], groups[10+i], groups[20+i], groups[30+i], groups[40+i], groups[50+i], groups[60+i], groups[70+i],
			})
		}
		one, two, three := atLeast(&planes, 191), atLeast(&planes, 438), atLeast(&planes, 505)
		odd, signs := one^two^three, planes[9]
		for t := range 64 {
			magnitude, negative := uint16(odd&1+two&1*2), uint16(signs&1)
			e[start+t] = (magnitude ^ -negative) + negative
			odd, two, signs = odd>>1, two>>1, signs>>1
		}
	}
}

// atLeast compares the numbers in the first nine planes with a threshold, from their lowest bits up.
func atLeast(planes *[10]uint64, threshold uint64) uint64 {
	result := ^uint64(0)
	for i, bits := range planes[:9] {
		unset := threshold>>i&1 - 1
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
