package ntruplus

// A small polynomial has the coefficients −1, 0 and 1, which are held as q−1, q and q+1.

// cbd sets p to the small polynomial that is the first half of the bits minus the second (CBD₁, Algorithm 3).
func cbd(p []uint32, stream []byte) {
	half := len(p) / 8
	for i := range half {
		difference, out := spread(stream[i])+lowBits-spread(stream[half+i]), p[8*i:][:8]
		at := func(j int) uint32 { return q - 1 + uint32(uint8(difference>>(8*j))) }
		out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7] = at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)
	}
}

const lowBits = 0x0101010101010101

// spread moves bit j of b to the bottom of byte j.
func spread(b byte) uint64 {
	return (uint64(b)*lowBits&0x8040201008040201 + 0x7F*lowBits) >> 7 & lowBits
}

// unpad is Decode (Algorithm 5), for a small p. valid is 0 where that returns ⊥, and otherwise 1.
func unpad(p []uint32, pad []byte) (message []byte, valid int) {
	message = make([]byte, len(p)/8)
	var seen uint32
	for i := range message {
		var plus uint32
		minus := uint32(pad[len(message)+i])
		for j, x := range p[8*i:][:8] {
			bit := x - q + minus>>j&1
			seen |= bit
			plus |= bit & 1 << j
		}
		message[i] = byte(plus) ^ pad[i]
	}
	return message, int(^seen >> 1 & 1) // the wrong values, −1 and 2, both have this bit
}

// centredMod3 takes x < q as a number between −q/2 and q/2, and returns that modulo 3 as a small coefficient.
func centredMod3(x uint32) uint32 {
	// q is 1 modulo 3, so to subtract it is to add 2. Another 1 moves the remainder from −1…1 to 0…2.
	x += (q/2-x)>>31<<1 + 1
	return x - x*(1<<16/3+1)>>16*3 + q - 1
}
