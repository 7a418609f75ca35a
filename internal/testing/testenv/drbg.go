package testenv

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/subtle"
)

// A DRBG is the generator behind NIST's known-answer files: the AES-256 CTR_DRBG
// of SP 800-90A, with no derivation function and no reseeding.
type DRBG struct {
	state [48]byte // the key, and the last counter used
}

// NewDRBG returns the generator for a seed of 48 bytes.
func NewDRBG(seed []byte) *DRBG {
	if len(seed) != 48 {
		panic("testenv: a DRBG's seed must be 48 bytes")
	}
	d := new(DRBG)
	d.Read(nil)
	subtle.XORBytes(d.state[:], d.state[:], seed)
	return d
}

// KATSeeds returns the generator of the files' seed fields, and of the msg
// fields of signature schemes.
func KATSeeds() *DRBG {
	seed := make([]byte, 48)
	for i := range seed {
		seed[i] = byte(i)
	}
	return NewDRBG(seed)
}

// Read makes one request, and never fails. Two short requests give other bytes
// than one long one.
func (d *DRBG) Read(p []byte) (int, error) {
	block, err := aes.NewCipher(d.state[:32])
	if err != nil {
		panic(err)
	}
	// One block for the used counter, whole blocks for p, and the next state.
	whole := (len(p) + aes.BlockSize - 1) / aes.BlockSize * aes.BlockSize
	stream := make([]byte, aes.BlockSize+whole+len(d.state))
	cipher.NewCTR(block, d.state[32:]).XORKeyStream(stream, stream)
	copy(d.state[:], stream[aes.BlockSize+whole:])
	return copy(p, stream[aes.BlockSize:]), nil
}

// Bytes makes one request for n bytes.
func (d *DRBG) Bytes(n int) []byte {
	p := make([]byte, n)
	d.Read(p)
	return p
}
