package keccak

import (
	"crypto/sha3"
	"encoding/binary"
)

// A SHAKE is one of the two functions, as its rate in bytes.
type SHAKE int

// The functions of FIPS 202, Section 6.2.
const (
	SHAKE128 SHAKE = 168
	SHAKE256 SHAKE = 136
)

// Numbered fills out with the outputs for a prefix followed by the byte 0, by 1, and so on.
// Each output has the given size, a multiple of 8. The prefix is at most 128 bytes.
func (f SHAKE) Numbered(out []byte, size int, prefix []byte) { f.Stepped(out, size, prefix, 1) }

// Stepped is [SHAKE.Numbered] for numbers that are step apart, and are followed by a suffix of at most 4 bytes.
func (f SHAKE) Stepped(out []byte, size int, prefix []byte, step int, suffix ...byte) {
	if !beatsLibrary {
		f.numberedInTurn(out, size, prefix, step, suffix...)
		return
	}
	var block [SHAKE128]byte
	at := copy(block[:128], prefix)
	end := at + 1 + copy(block[at+1:], suffix)
	block[end], block[f-1] = 0x1F, 0x80 // the bits that mean SHAKE, and the padding
	var s States
	for first := 0; first*size < len(out); first += Ways {
		clear(s.Lanes[:])
		for way := range Ways {
			for i := range f / 8 {
				s.Lanes[i][way] = binary.LittleEndian.Uint64(block[8*i:])
			}
			s.Lanes[at/8][way] |= uint64(byte((first+way)*step)) << (at % 8 * 8)
		}
		for done := 0; done < size; done += int(f) {
			s.Permute()
			for way := 0; way < Ways && (first+way)*size < len(out); way++ {
				rest := out[(first+way)*size:][done:size]
				for i := range min(len(rest), int(f)) / 8 {
					binary.LittleEndian.PutUint64(rest[8*i:], s.Lanes[i][way])
				}
			}
		}
	}
}

func (f SHAKE) numberedInTurn(out []byte, size int, prefix []byte, step int, suffix ...byte) {
	h := sha3.NewSHAKE256()
	if f == SHAKE128 {
		h = sha3.NewSHAKE128()
	}
	for i := 0; i*size < len(out); i++ {
		h.Reset()
		h.Write(prefix)
		h.Write([]byte{byte(i * step)})
		h.Write(suffix)
		h.Read(out[i*size:][:size])
	}
}
