//go:build arm.6 && !purego

package keccak

import (
	"crypto/sha3"
	"encoding/binary"
	"io"

	"golang.org/x/sys/cpu"
)

// Here crypto/sha3 has no assembly, so NEON is faster even on one state.
var beatsLibrary = cpu.ARM.HasNEON

// NewSHAKE256 returns the fastest SHAKE256 for one stream. Nothing may be written after a read.
func NewSHAKE256() io.ReadWriter {
	if !beatsLibrary {
		return sha3.NewSHAKE256()
	}
	return new(shake)
}

const rate = int(SHAKE256)

type shake struct {
	States
	block     [rate]byte
	used      int // bytes of block
	squeezing bool
}

func (s *shake) absorb() {
	for i := range rate / 8 {
		s.Lanes[i][0] ^= binary.LittleEndian.Uint64(s.block[8*i:])
	}
}

func (s *shake) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := copy(s.block[s.used:], rest)
		if rest, s.used = rest[n:], s.used+n; s.used == rate {
			s.absorb()
			s.Permute()
			s.used = 0
		}
	}
	return len(p), nil
}

func (s *shake) Read(p []byte) (int, error) {
	if !s.squeezing { // The suffix and the padding are those of FIPS 202, Appendix B.2.
		clear(s.block[s.used:])
		s.block[s.used] = 0x1F
		s.block[rate-1] |= 0x80
		s.absorb()
		s.used, s.squeezing = rate, true
	}
	for rest := p; len(rest) > 0; {
		if s.used == rate {
			s.Permute()
			for i := range rate / 8 {
				binary.LittleEndian.PutUint64(s.block[8*i:], s.Lanes[i][0])
			}
			s.used = 0
		}
		n := copy(rest, s.block[s.used:])
		rest, s.used = rest[n:], s.used+n
	}
	return len(p), nil
}
