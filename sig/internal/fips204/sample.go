package fips204

import (
	"crypto/sha3"
	"encoding/binary"

	"github.com/hybridtls/hybridtls/internal/asm/keccak"
)

// The rates of SHAKE128 and SHAKE256, in bytes.
const (
	rate128 = 168
	rate256 = 136
)

// hash is the function H, of the parts joined.
func hash(out []byte, parts ...[]byte) {
	h := sha3.NewSHAKE256()
	for _, part := range parts {
		h.Write(part)
	}
	h.Read(out)
}

// streams are outputs of SHAKE, side by side, for one seed followed by different numbers of two bytes.
type streams struct {
	keccak.States
	rate int
	out  [keccak.Ways]packed
}

// start absorbs a seed of 32 or 64 bytes, and number(way) after it.
func (s *streams) start(rate int, seed []byte, number func(way int) int) {
	s.rate = rate
	clear(s.Lanes[:])
	words := len(seed) >> 3
	for way := range keccak.Ways {
		for i := range words {
			s.Lanes[i][way] = binary.LittleEndian.Uint64(seed[8*i:])
		}
		s.Lanes[words][way] = uint64(uint16(number(way))) | 0x1F<<16 // SHAKE's suffix, and the padding's first bit
		s.Lanes[rate>>3-1][way] = 1 << 63
	}
}

// squeeze puts the next block of each stream into out, at the offset.
func (s *streams) squeeze(offset int) {
	s.Permute()
	for way := range s.out {
		block := s.out[way][offset:][:s.rate]
		for i := 0; len(block) >= 8 && i < len(s.Lanes); i, block = i+1, block[8:] {
			binary.LittleEndian.PutUint64(block, s.Lanes[i][way])
		}
	}
}

// expandAVarTime is Algorithms 32 and 30. Its time depends on rho, which is public.
func (k *publicKey) expandAVarTime(rho []byte) {
	var s streams
	for first := 0; first < k.k*k.l; first += keccak.Ways {
		s.start(rate128, rho, func(way int) int { return (first+way)/k.l<<8 | (first+way)%k.l })
		var filled [keccak.Ways]int
		for done := false; !done; {
			s.Permute()
			done = true
			for way := range min(keccak.Ways, k.k*k.l-first) {
				filled[way] = acceptVarTime(&k.row((first + way) / k.l)[(first+way)%k.l], filled[way], &s.States, way)
				done = done && filled[way] == n
			}
		}
	}
}

// acceptVarTime adds the candidates below q in one state's block to those that f has, and returns their new number.
func acceptVarTime(f *poly, filled int, s *keccak.States, way int) int {
	take := func(x uint64) {
		if x &= 1<<23 - 1; x < q && uint(filled) < n {
			f[filled] = int32(x)
			filled++
		}
	}
	way &= keccak.Ways - 1 // spares the bounds checks
	for i := 0; i < rate128/8 && filled < n; i += 3 {
		a, b, c := s.Lanes[i][way], s.Lanes[i+1][way], s.Lanes[i+2][way]
		take(a)
		take(a >> 24)
		take(a>>48 | b<<16)
		take(b >> 8)
		take(b >> 32)
		take(b>>56 | c<<8)
		take(c >> 16)
		take(c >> 40)
	}
	return filled
}

// expandS is Algorithms 33 and 31. Its time shows which candidates it threw
// away, and those are independent of the ones that it kept.
func (s *Set) expandS(secrets []poly, seed []byte) {
	var block [rate256]byte
	for r := range secrets {
		h := sha3.NewSHAKE256()
		h.Write(seed)
		h.Write([]byte{byte(r), 0})
		for filled := 0; filled < n; {
			h.Read(block[:])
			for i := 0; i < 2*len(block) && filled < n; i++ {
				b := int32(block[i>>1] >> (i & 1 * 4) & 15)
				switch {
				case s.eta == 2 && b < 15:
					secrets[r][filled] = 2 - (b - b*13>>6*5) // b modulo 5
					filled++
				case s.eta == 4 && b < 9:
					secrets[r][filled] = 4 - b
					filled++
				}
			}
		}
	}
}

// masks is ExpandMask (Algorithm 34) as one sequence of polynomials. Each attempt
// goes on where the last one stopped, so no stream is wasted, whatever ℓ is.
type masks struct {
	streams
	seed  [64]byte
	taken int
}

func (m *masks) next(y *poly, s *Set) {
	way := m.taken & (keccak.Ways - 1)
	if way == 0 {
		m.start(rate256, m.seed[:], func(way int) int { return m.taken + way })
		for offset := 0; offset < packedSize(s.zBits); offset += rate256 {
			m.squeeze(offset)
		}
	}
	unpack(y, &m.out[way], s.gamma1(), s.zBits)
	m.taken++
}

// sampleInBall is Algorithm 29. The challenge of a failed attempt is never published, so the
// positions choose no address. The time shows only how many bytes were thrown away, and when.
func (s *Set) sampleInBall(c *poly, seed []byte) {
	h := sha3.NewSHAKE256()
	h.Write(seed)
	var block [rate256]byte
	h.Read(block[:])
	signs, rest := binary.LittleEndian.Uint64(block[:]), block[8:]

	var nonzero, negative subset
	for i := uint(n - s.tau); i < n; {
		if len(rest) == 0 {
			rest = block[:]
			h.Read(rest)
		}
		j := uint(rest[0])
		if rest = rest[1:]; j > i {
			continue
		}
		// Coefficient i is still zero. It takes the value of j, which then takes the next sign.
		var wasNonzero, wasNegative uint64
		for word := range nonzero {
			bit := (uint64(j>>6^uint(word)) - 1) >> 63 << (j & 63)
			wasNonzero |= nonzero[word] & bit
			wasNegative |= negative[word] & bit
			nonzero[word] |= bit
			negative[word] = negative[word]&^bit | bit&-(signs&1)
		}
		nonzero[i>>6] |= wasNonzero >> (j & 63) << (i & 63)
		negative[i>>6] |= wasNegative >> (j & 63) << (i & 63)
		i, signs = i+1, signs>>1
	}
	for word := range nonzero {
		ones, minus, part := nonzero[word], negative[word], (*[64]int32)(c[64*word:])
		for i := range part {
			part[i] = int32(ones&1) | -int32(minus&1)
			ones, minus = ones>>1, minus>>1
		}
	}
}
