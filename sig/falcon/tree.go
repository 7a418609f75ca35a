package falcon

import (
	"math"

	"github.com/hybridtls/hybridtls/sig/falcon/internal/fft"
	"github.com/hybridtls/hybridtls/sig/falcon/internal/gauss"
	"github.com/hybridtls/hybridtls/sig/falcon/internal/modq"
)

// A trapdoor is a basis in the form that signing uses. It never changes.
type trapdoor struct {
	f, g, F, G fft.Poly
	tree       tree
}

// A tree is a Falcon tree (Section 3.8.3): the LDL decomposition of a Gram matrix
// of polynomials of degree n.
type tree struct {
	l      fft.Poly          // the root's n/2 values of L, then the left subtree's, then the right's
	leaves []gauss.Deviation // n of them, from left to right
}

// root returns the root's L.
func (t *tree) root() fft.Poly { return t.l[:len(t.leaves)/2] }

// child returns the left (0) or right (1) subtree.
func (t *tree) child(side int) tree {
	half := len(t.leaves) / 2
	size := (len(t.l) - half) / 2
	return tree{t.l[half+side*size:][:size], t.leaves[side*half:][:half]}
}

// expand checks a basis and builds its trapdoor (Algorithm 4, lines 2 to 8).
func (p *params) expand(key basis) (*trapdoor, error) {
	half := p.n() / 2
	t := &trapdoor{
		f: fft.New(key.f), g: fft.New(key.g), F: fft.New(key.F), G: fft.New(key.G),
		tree: tree{make(fft.Poly, p.logn*half), make([]gauss.Deviation, p.n())},
	}
	a, b, c := make(fft.Poly, half), make(fft.Poly, half), make(fft.Poly, half)
	residue := 0.0
	for i := range half {
		f, g, F, G := t.f[i], t.g[i], t.F[i], t.G[i]
		a[i].Re = g.Norm() + f.Norm()
		b[i] = G.Mul(g.Conj()).Add(F.Mul(f.Conj()))
		c[i].Re = G.Norm() + F.Norm()
		residue += f.Mul(G).Sub(g.Mul(F)).Sub(fft.Complex{Re: modq.Q}).Norm()
	}
	// f·G − g·F − q has integer coefficients, so by Parseval's identity the
	// residue is zero, give or take rounding, or else at least n/2.
	if residue > 1 {
		return nil, errInvalidKey
	}
	if !t.tree.ffLDL(p, a, b, c) {
		return nil, errWeakKey
	}
	return t, nil
}

// ffLDL is ffLDL* (Algorithm 9), and its first loop is LDL* (Algorithm 8). It also
// normalises each leaf as it reaches it (Algorithm 4, lines 6 and 7).
//
// It fills the tree from the Gram matrix with diagonal (a, c) and lower-left
// entry b. It overwrites all three, and reports whether every leaf is in range.
func (t tree) ffLDL(p *params, a, b, c fft.Poly) bool {
	l := t.root()
	for i := range l {
		l[i] = b[i].Scale(1 / a[i].Re)
		c[i] = fft.Complex{Re: c[i].Re - float64(l[i].Norm()*a[i].Re)}
	}
	for side, d := range [2]fft.Poly{a, c} {
		var ok bool
		if len(d) == 1 {
			t.leaves[side], ok = gauss.NewDeviation(float64(math.Sqrt(d[0].Re)*p.invSigma), p.sigmaMin)
		} else {
			d.Split(d)
			d0, d1 := d.Halves()
			for i := range d1 {
				d1[i] = d1[i].Conj()
			}
			ok = t.child(side).ffLDL(p, d0, d1, append(b[:0], d0...))
		}
		if !ok {
			return false
		}
	}
	return true
}

// ffSampling is Algorithm 11. It replaces pair, which is (t0, t1), by a nearby pair
// (z0, z1) of integer polynomials. The scratch space is as long as pair.
func (t *tree) ffSampling(s *gauss.Sampler, pair, scratch fft.Poly) {
	if len(pair) == 4 {
		t.sampleDegree4(s, (*[4]fft.Complex)(pair))
		return
	}
	t0, t1 := pair.Halves()
	z1, scratch := scratch[:len(t1)], scratch[len(t1):]

	right := t.child(1)
	z1.Split(t1)
	right.ffSampling(s, z1, scratch)
	z1.Merge()

	t0.AddMulDiff(t1, z1, t.root())
	copy(t1, z1)

	left := t.child(0)
	t0.Split(t0)
	left.ffSampling(s, t0, scratch)
	t0.Merge()
}

// sampleDegree4 is ffSampling on single values. The two lowest levels hold
// three quarters of the nodes, and loops would cost more there than they do work.
func (t *tree) sampleDegree4(s *gauss.Sampler, pair *[4]fft.Complex) {
	l, leaves := (*[4]fft.Complex)(t.l), (*[4]gauss.Deviation)(t.leaves)

	even, odd := fft.SplitDegree4(pair[2], pair[3])
	u, v := fft.MergeDegree4(sampleDegree2(s, even, odd, l[3], &leaves[2], &leaves[3]))

	even, odd = fft.SplitDegree4(
		pair[0].Add(pair[2].Sub(u).Mul(l[0])),
		pair[1].Add(pair[3].Sub(v).Mul(l[1])))
	pair[0], pair[1] = fft.MergeDegree4(sampleDegree2(s, even, odd, l[2], &leaves[0], &leaves[1]))
	pair[2], pair[3] = u, v
}

// sampleDegree2 is ffSampling where a polynomial a + b·x is the value a + b·i.
func sampleDegree2(s *gauss.Sampler, t0, t1, l fft.Complex, left, right *gauss.Deviation) (z0, z1 fft.Complex) {
	z1.Re = s.SamplerZ(t1.Re, right)
	z1.Im = s.SamplerZ(t1.Im, right)
	t0 = t0.Add(t1.Sub(z1).Mul(l))
	z0.Re = s.SamplerZ(t0.Re, left)
	z0.Im = s.SamplerZ(t0.Im, left)
	return z0, z1
}
