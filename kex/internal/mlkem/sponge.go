package mlkem

import (
	"encoding/binary"

	"github.com/hybridtls/hybridtls/internal/asm/keccak"
)

const (
	ways = keccak.Ways

	// The rates of SHAKE128, and of SHAKE256 and SHA3-256, in bytes.
	rate128 = 168
	rate256 = 136

	// The bits that follow a message, up to the first bit of its padding (FIPS 202, Appendix B.2).
	suffixSHA3  = 0x06
	suffixSHAKE = 0x1F

	perBlock = rate128 * 8 / 12 // candidates for coefficients
)

// A block has room for the larger rate, and for a vector that reaches past its end.
type block = [rate128 + 8]byte

// A task is one use of a hash function of Section 4.1. It fills out or entry.
type task struct {
	rate   int
	suffix byte // zero once all of in has been absorbed
	in     []byte
	out    []byte
	entry  *poly
	filled int // coefficients of entry
}

// hashH is the function H.
func hashH(out *[32]byte, in []byte) task {
	return task{rate: rate256, suffix: suffixSHA3, in: in, out: out[:]}
}

// shake256 is the functions J and PRF.
func shake256(out, in []byte) task { return task{rate: rate256, suffix: suffixSHAKE, in: in, out: out} }

// sampleNTT is Algorithm 7. Its time depends on the seed, which is public.
func sampleNTT(entry *poly, seed []byte) task {
	return task{rate: rate128, suffix: suffixSHAKE, in: seed, entry: entry}
}

// sponges run independent tasks side by side.
type sponges struct {
	keccak.States
	accepted [ways][n + perBlock]int16
	block    block
}

// run finishes all the tasks. A sponge takes the next one as soon as it is free, so
// a long hash that is listed first costs nothing while short tasks fill the other ways.
func (s *sponges) run(tasks []task) {
	var running [ways]*task
	for {
		for way := range running {
			if running[way] == nil && len(tasks) > 0 {
				running[way], tasks = &tasks[0], tasks[1:]
				for i := range s.Lanes {
					s.Lanes[i][way] = 0
				}
			}
			if t := running[way]; t != nil && t.suffix != 0 {
				s.absorb(way, t)
			}
		}
		if running == [ways]*task{} {
			return
		}
		s.Permute()
		for way, t := range running {
			if t != nil && t.suffix == 0 && s.squeeze(way, t) {
				running[way] = nil
			}
		}
	}
}

// absorb takes in the next block of the task's input, which it pads if it is the last.
func (s *sponges) absorb(way int, t *task) {
	in, words := t.in, min(len(t.in), t.rate)>>3
	for i := range s.Lanes[:words] {
		s.Lanes[i][way] ^= binary.LittleEndian.Uint64(in[8*i:])
	}
	t.in = in[8*words:]
	if len(in) < t.rate {
		var last [8]byte
		last[copy(last[:], t.in)] = t.suffix
		s.Lanes[words][way] ^= binary.LittleEndian.Uint64(last[:])
		s.Lanes[t.rate>>3-1][way] ^= 1 << 63
		t.suffix = 0
	}
}

// squeeze gives the task a block of output, and reports whether it has enough.
func (s *sponges) squeeze(way int, t *task) bool {
	way &= ways - 1 // spares the bounds checks
	for i := range rate128 / 8 {
		binary.LittleEndian.PutUint64(s.block[8*i:8*i+8], s.Lanes[i][way])
	}
	if t.entry == nil {
		t.out = t.out[copy(t.out, s.block[:t.rate]):]
		return len(t.out) == 0
	}
	t.filled += rejectVarTime((*[perBlock]int16)(s.accepted[way][t.filled:]), &s.block)
	if t.filled < n {
		return false
	}
	copy(t.entry[:], s.accepted[way][:])
	return true
}
