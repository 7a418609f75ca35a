package main

import . "github.com/hybridtls/hybridtls/internal/asm/_arm/asm"

// residues is arithmetic modulo a prime q on signed lanes of 16 bits.
type residues struct {
	prime int
	q     V
}

func modulo(q int) residues { return residues{q, H.Fill(q)} }

// A factor is a centred constant w in each lane, and w·2¹⁵/q rounded.
type factor struct{ w, scaled V }

func factorOf(w, q int) (centred, scaled int) {
	centred = (w+q/2)%q - q/2
	return centred, ((centred+q)<<15+q/2)/q - 1<<15
}

func (r residues) constant(w int) factor {
	centred, scaled := factorOf(w, r.prime)
	return factor{H.Fill(centred), H.Fill(scaled)}
}

// times is Barrett's multiplication. The result is within q/2 + q·|x|/2¹⁶.
func (r residues) times(x V, by factor) V {
	quotient := VQRDMULH.Of(H, x, by.scaled)
	return VMLS.Into(VMUL.Of(H, x, by.w), H, quotient, r.q)
}

// reducer returns a function that updates x as times would for w = 1.
func (r residues) reducer() func(x V) V {
	_, scaled := factorOf(1, r.prime)
	reciprocal := H.Fill(scaled)
	return func(x V) V { return VMLS.Into(x, H, VQRDMULH.Of(H, x, reciprocal), r.q) }
}

// canonical takes x from (−q, q) to [0, q).
func (r residues) canonical(x V) V { return VMIN.Of(H, x, VADD.Of(H, x, r.q)) }

// montgomery returns x/2¹⁶, within q/2 + |x|/2¹⁶. It spoils x.
func (r residues) montgomery(x Wide) V {
	minusInverse := 1
	for minusInverse*r.prime%(1<<16) != 1<<16-1 {
		minusInverse++
	}
	x.Add(VMUL.Of(H, x.Narrowed(), H.Fill(minusInverse)), r.q)
	_, high := H.Unzip(x[0], x[1])
	return high
}

// A layer is one layer of an NTT in Pease's constant geometry. Going forward, it pairs
// the two halves of its input, and interleaves its output in lanes of the given unit.
// Going back, it does the reverse. Magnitudes stay below 2q forward, and below q back.
type layer struct {
	prime   int
	unit    Lanes
	inverse bool
}

// emit walks so many coefficients. The roots repeat, and come in groups of sixteen
// constants followed by their scaled forms.
func (l layer) emit(dst, src, length R, roots func() (first, groups R)) {
	r := modulo(l.prime)
	low, pairs := src, dst
	if l.inverse {
		low, pairs = dst, src
	}
	reduce, high := r.reducer(), ADD.Of(low, length)
	butterflies := func(root factor) {
		if l.inverse {
			x, y := l.unit.Unzip(Read(pairs), Read(pairs))
			difference, sum := r.times(VSUB.Of(H, x, y), root), reduce(VADD.Of(H, x, y))
			Write(high, difference)
			Write(low, sum)
			return
		}
		x, y := Read(low), r.times(Read(high), root)
		reduce(x)
		first, second := l.unit.Zip(VADD.Of(H, x, y), VSUB.Of(H, x, y))
		Write(pairs, first, second)
	}
	Loop(length, 0, func() {
		p, groups := roots()
		Loop(groups, 1, func() {
			v := [4]V{Read(p), Read(p), Read(p), Read(p)}
			butterflies(factor{v[0], v[2]})
			butterflies(factor{v[1], v[3]})
			SUB.Update(length, 32)
		})
	})
}

// mapVectors writes to dst a function of each vector of src, for so many lanes H.
func mapVectors(dst, src, lanes R, f func(V) V) {
	Loop(lanes, 16, func() {
		first, second := Read(src), Read(src)
		Write(dst, f(first), f(second))
	})
}
