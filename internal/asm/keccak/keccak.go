// Package keccak permutes several Keccak states at once, for the samplers of ML-KEM, ML-DSA, NewHope and SMAUG-T.
// On 32-bit ARM it also speeds up the one stream of Falcon's hash.
package keccak

import "math/bits"

// States are as many states as one permutation serves, interleaved lane by lane.
type States struct {
	//lint:ignore U1000 Only the AVX2 kernel needs it.
	scratch scratch
	Lanes   [25][Ways]uint64
}

// Permute applies Keccak-p[1600, 24] (FIPS 202, Section 3.3) to each of the states.
func (s *States) Permute() { permute(s) }

// roundConstants are those of ι, from the register of FIPS 202, Algorithm 5.
var roundConstants = func() (constants [24]uint64) {
	register := uint8(1)
	for i := range constants {
		for j := range 7 {
			constants[i] |= uint64(register&1) << (1<<j - 1)
			register = register<<1 ^ register>>7*0x71
		}
	}
	return constants
}()

func permuteGeneric(s *States) {
	for way := range Ways {
		var a, b [5][5]uint64 // by y and x
		for i := range s.Lanes {
			a[i/5][i%5] = s.Lanes[i][way]
		}
		for _, constant := range roundConstants {
			var c [5]uint64
			for x := range c {
				c[x] = a[0][x] ^ a[1][x] ^ a[2][x] ^ a[3][x] ^ a[4][x]
			}
			theta := func(x, y int) uint64 { return a[y][x] ^ c[(x+4)%5] ^ bits.RotateLeft64(c[(x+1)%5], 1) }
			b[0][0] = theta(0, 0)
			for t, x, y := 0, 1, 0; t < 24; t, x, y = t+1, y, (2*x+3*y)%5 {
				b[(2*x+3*y)%5][y] = bits.RotateLeft64(theta(x, y), (t+1)*(t+2)/2)
			}
			for y := range a {
				for x := range c {
					a[y][x] = b[y][x] ^ b[y][(x+2)%5]&^b[y][(x+1)%5]
				}
			}
			a[0][0] ^= constant
		}
		for i := range s.Lanes {
			s.Lanes[i][way] = a[i/5][i%5]
		}
	}
}
