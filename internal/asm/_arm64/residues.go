package main

import . "github.com/hybridtls/hybridtls/internal/asm/_arm64/asm"

// residues is arithmetic modulo a prime q on signed lanes of 16 bits.
type residues struct {
	prime         int
	q, reciprocal V
}

func newResidues(q int) residues { return residues{q, H.Fill(q), H.Fill(scaled(1, q))} }

// scaled returns w·2¹⁵/q, rounded.
func scaled(w, q int) int { return ((w+q)<<15+q/2)/q - 1<<15 }

// times is Barrett's multiplication by a constant w, of which it also takes the
// scaled form. The result is within q/2 + q·|x|/2¹⁶.
func (r residues) times(x, w, scaled V) V {
	quotient := SQRDMULH.Of(H, x, scaled)
	return MLS.Into(VMUL.Of(H, x, w), H, quotient, r.q)
}

// reduce updates x as times would for w = 1.
func (r residues) reduce(x V) V { return MLS.Into(x, H, SQRDMULH.Of(H, x, r.reciprocal), r.q) }

// canonical takes x from (−q, q) to [0, q).
func (r residues) canonical(x V) V { return UMIN.Of(H, x, VADD.Of(H, x, r.q)) }

// montgomery returns x/2¹⁶, within q/2 + |x|/2¹⁶. It takes −1/q, and spoils x.
func (r residues) montgomery(x Wide, minusInverse V) V { return x.Montgomery(r.q, minusInverse) }

// minusInverse returns −1/q modulo 2¹⁶.
func (r residues) minusInverse() V {
	x := 1
	for x*r.prime&0xFFFF != 0xFFFF {
		x++
	}
	return H.Fill(x)
}

// A layer is one layer of an NTT in Pease's constant geometry. Going forward, it
// pairs the two halves of its input, and interleaves its output in lanes of the
// given size. So the same loop serves for every layer. Going back, it does the reverse.
type layer struct {
	residues
	unit             Lanes
	low, high, pairs X
	reduces          bool // the operand or the result that is not multiplied
}

// forward emits sixteen butterflies. The roots are two vectors, and then their scaled forms.
func (l layer) forward(roots []V) {
	low, high := Read(l.low, 2), Read(l.high, 2)
	for i, x := range low {
		if l.reduces {
			l.reduce(x)
		}
		y := l.times(high[i], roots[i], roots[2+i])
		first, second := l.unit.Zip(VADD.Of(H, x, y), VSUB.Of(H, x, y))
		Write(l.pairs, first, second)
	}
}

// inverse undoes forward, but for a factor of two, if it is given the roots' inverses.
func (l layer) inverse(roots []V) {
	var low, high [2]V
	for i := range low {
		pairs := Read(l.pairs, 2)
		x, y := l.unit.Unzip(pairs[0], pairs[1])
		low[i], high[i] = VADD.Of(H, x, y), l.times(VSUB.Of(H, x, y), roots[i], roots[2+i])
		if l.reduces {
			l.reduce(low[i])
		}
	}
	Write(l.low, low[:]...)
	Write(l.high, high[:]...)
}

// eachVector writes to dst a function of each vector of src, for so many lanes H.
// It takes four vectors at a time, from src and from each of the others.
func eachVector(lanes, dst, src X, f func(v V, others ...V) V, others ...X) {
	Loop(lanes, 32, func() {
		vectors := Read(src, 4)
		var operands [4][]V
		for _, p := range others {
			for i, v := range Read(p, 4) {
				operands[i] = append(operands[i], v)
			}
		}
		for i, v := range vectors {
			vectors[i] = f(v, operands[i]...)
		}
		Write(dst, vectors...)
	})
}
