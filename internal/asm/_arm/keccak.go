package main

import . "github.com/hybridtls/hybridtls/internal/asm/_arm/asm"

// keccak is Keccak-p[1600, 24] (FIPS 202, Section 3.3). Lane (x, y) stays in the register a[x + 5y].
func keccak() {
	Kernel("permuteNEON", "state constants", func() {
		var a [25]V
		state, constants := Param("state"), Param("constants")
		for i := range a {
			a[i] = ReadInto(NewD(), state)
		}
		Repeat(24, func() {
			theta(&a)
			rhoPi(&a)
			for y := range 5 {
				chi(a[5*y:])
			}
			xor(a[0], ReadInto(NewD(), constants))
		})
		Write(Param("state"), a[:]...)
	})
}

// xor updates a.
func xor(a, b V) V { return VEOR.Into(a, B, a, b) }

func theta(a *[25]V) {
	var parity [5]V
	for x := range parity {
		parity[x] = VEOR.Of(B, a[x], a[x+5])
	}
	for i := 10; i < len(a); i++ {
		xor(parity[i%5], a[i])
	}
	for x := range parity {
		effect := xor(D.RotateInto(NewD(), parity[(x+1)%5], 1), parity[(x+4)%5])
		for y := range 5 {
			xor(a[x+5*y], effect)
		}
	}
}

// rhoPi follows the one cycle of π backwards, so that each lane moves into a register that has just been vacated.
func rhoPi(a *[25]V) {
	var cycle []V
	for x, y := 1, 0; len(cycle) < 24; x, y = y, (2*x+3*y)%5 {
		cycle = append(cycle, a[x+5*y])
	}
	into := cycle[0]
	cycle[0] = Copy(into)
	for t := 23; t >= 0; t-- {
		D.RotateInto(into, cycle[t], (t+1)*(t+2)/2%64)
		into = cycle[t]
	}
}

func chi(row []V) {
	var terms [5]V
	for x := range terms {
		terms[x] = VBIC.Of(B, row[(x+2)%5], row[(x+1)%5])
	}
	for x, term := range terms {
		xor(row[x], term)
	}
}
