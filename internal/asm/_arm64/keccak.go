package main

import (
	"slices"

	. "github.com/hybridtls/hybridtls/internal/asm/_arm64/asm"
)

func permutations() {
	Kernel("permuteNEON", "state constants", func() { keccak(plainKeccak) })
	Kernel("permuteSHA3", "state constants", func() { keccak(sha3Keccak) })
}

// keccakSteps are the operations of a round that depend on the SHA3 extension.
type keccakSteps struct {
	effect func(left, right V) V      // left XOR (right rotated by 1)
	rotate func(into, a, d V, by int) // (a XOR d) rotated left; it may spoil a
}

var plainKeccak = keccakSteps{
	effect: func(left, right V) V { return EOR.Of(B, left, D.RotateInto(NewV(), right, 1)) },
	rotate: func(into, a, d V, by int) { D.RotateInto(into, EOR.Into(a, B, a, d), by) },
}

// Neoverse cores run the extension on one pipe of four, so using all its instructions
// is slower than using none. It gets only the rotations, where it saves most.
var sha3Keccak = keccakSteps{
	effect: func(left, right V) V { return RAX1.Of(D, left, right) },
	rotate: func(into, a, d V, by int) { XAR(into, a, d, 64-by) },
}

// A move is ρ and π for one lane (FIPS 202, Algorithms 2 and 3). Lane (x, y) has the index x + 5y.
type move struct{ from, column, to, by int }

func moves() (list []move) {
	for t, x, y := 0, 1, 0; t < 24; t, x, y = t+1, y, (2*x+3*y)%5 {
		list = append(list, move{x + 5*y, x, y + 5*((2*x+3*y)%5), (t + 1) * (t + 2) / 2 % 64})
	}
	return list
}

// place returns the register in which a lane waits for χ. The first two lanes of a
// row wait in those of the next row, or in two spare ones, so that χ needs no copies.
func place(lane int) int {
	if lane%5 < 2 {
		return lane + 5
	}
	return lane
}

// keccak is Keccak-p[1600, 24] (FIPS 202, Section 3.3) on two states, which stay in registers.
func keccak(steps keccakSteps) {
	state, constants := Pointer("state"), Param("constants")
	a := Load(state, 25)
	Repeat(24, func() {
		var c, d [5]V
		for x := range c {
			c[x] = EOR.Of(B, EOR.Of(B, EOR.Of(B, EOR.Of(B, a[x], a[x+5]), a[x+10]), a[x+15]), a[x+20])
		}
		for _, x := range []int{1, 3, 0, 2, 4} { // this order frees the parities soonest
			d[x] = steps.effect(c[(x+4)%5], c[(x+1)%5])
		}
		b := rhoPi(steps, a, d)
		for lane := range a {
			along := func(x int) V { return b[place(lane-lane%5+(lane+x)%5)] }
			EOR.Into(a[lane], B, along(0), BIC.Of(B, along(2), along(1)))
		}
		EOR.Into(a[0], B, a[0], D.Spread(MOVD.Of(constants.At(0))))
		ADD.Update(constants, 8)
	})
	Store(state, a...)
}

// rhoPi finishes θ, and takes each lane to its place as soon as that is free.
func rhoPi(steps keccakSteps, a []V, d [5]V) []V {
	b := slices.Concat(a, make([]V, 2))
	for pending := append(moves(), move{}); len(pending) > 0; {
		next := slices.IndexFunc(pending, func(m move) bool {
			return !slices.ContainsFunc(pending, func(other move) bool { return other.from == place(m.to) })
		})
		if next < 0 { // The rest form cycles. One lane steps aside, to a register that is no lane's place.
			ORR.Into(a[0], B, a[pending[0].from], a[pending[0].from])
			pending[0].from = 0
			continue
		}
		m, to := pending[next], place(pending[next].to)
		if to >= len(a) {
			b[to] = NewV()
		}
		if m.by == 0 {
			EOR.Into(b[to], B, a[0], d[0])
		} else {
			steps.rotate(b[to], a[m.from], d[m.column], m.by)
		}
		pending = slices.Delete(pending, next, next+1)
	}
	return b
}
