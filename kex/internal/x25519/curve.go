//go:build (amd64 || arm64 || arm.6) && !purego

package x25519

import (
	"crypto/subtle"
	"sync"

	"filippo.io/edwards25519"
	"filippo.io/edwards25519/field"
)

// ladderStep doubles (x2 : z2), or (x3 : z3) if swap is 1, into the first, and
// puts their sum into the second. The state is x1, x2, z2, x3, z3, all tight.
//
//go:noescape
func ladderStep(state *[5]element, swap uint64)

// addAffine adds q to the Edwards point (X, Y, Z, T), whose coordinates are tight.
//
//go:noescape
func addAffine(p *[4]element, q *affine)

// lookup sets entry to row[index], in constant time.
//
//go:noescape
func lookup(entry *affine, row *[9]affine, index uint64)

// An affine point (x, y) of the Edwards curve is kept as (y+x)/2, (y-x)/2 and d·x·y.
type affine = [3]element

func clamp(private *[32]byte) [32]byte {
	k := *private
	k[0] &^= 7
	k[31] = k[31]&127 | 64
	return k
}

// Multiply sets product to private times point, and reports whether that is not zero.
func Multiply(product, private, point *[32]byte) bool {
	if !hasKernels {
		return multiplyPortable(product, private, point)
	}
	k, u := clamp(private), decode(point[:])
	x, z := fastestLadder(&k, &u)
	encodeProduct(product, x, invert(&z))
	return nonzero(product)
}

func nonzero(b *[32]byte) bool { return subtle.ConstantTimeCompare(b[:], make([]byte, 32)) == 0 }

// Exchange is [Base] and [Multiply], which share one inversion. If it returns false, public is spoiled too.
func Exchange(public, product, private, point *[32]byte) bool {
	if !hasKernels {
		return exchangePortable(public, product, private, point)
	}
	k, u := clamp(private), decode(point[:])
	x1, z1 := baseMultiple(&k)
	x2, z2 := fastestLadder(&k, &u)
	mul(&x1, &x1, &z2)
	mul(&x2, &x2, &z1)
	mul(&z1, &z1, &z2)
	inverse := invert(&z1)
	encodeProduct(public, x1, inverse)
	encodeProduct(product, x2, inverse)
	return nonzero(product)
}

// ladder returns a clamped k times u, as (x : z).
func ladder(k *[32]byte, u *element) (x, z element) {
	state := [5]element{*u, {1}, {}, *u, {1}}
	var previous uint64
	for t := 254; t >= 0; t-- {
		bit := uint64(k[t/8] >> (t % 8) & 1)
		ladderStep(&state, bit^previous)
		previous = bit
	}
	return state[1], state[2] // the last bit is zero, so no swap is left over
}

// Base sets public to the point of private.
func Base(public, private *[32]byte) {
	if !hasKernels {
		basePortable(public, private)
		return
	}
	x, z := baseMultiple(new(clamp(private)))
	encodeProduct(public, x, invert(&z))
}

// baseMultiple returns a clamped k times the base point, as (x : z). That z is never zero.
func baseMultiple(k *[32]byte) (x, z element) {
	table, p := baseTable(), [4]element{{}, {1}, {1}, {}}
	var q affine
	var carry int64
	for i := range table {
		// Digits run from -8 to 7. The last takes the final carry, and is at most 8.
		digit := int64(k[i/2]>>(i%2*4)&15) + carry
		if i < len(table)-1 {
			carry = (digit + 8) >> 4
			digit -= carry << 4
		}
		negative := digit >> 63
		lookup(&q, &table[i], uint64((digit^negative)-negative))
		negateIf(&q, uint64(negative))
		addAffine(&p, &q)
	}
	// The Montgomery coordinate is (1+y)/(1-y), by RFC 7748, Section 4.1.
	return add(&p[2], &p[1]), sub(&p[2], &p[1])
}

// negateIf replaces x by -x if mask is all ones.
func negateIf(q *affine, mask uint64) {
	minus := sub(&element{}, &q[2])
	for i := range minus {
		swap := (q[0][i] ^ q[1][i]) & mask
		q[0][i] ^= swap
		q[1][i] ^= swap
		q[2][i] ^= (q[2][i] ^ minus[i]) & mask
	}
}

// baseTable returns j·16^i times the base point, in row i and column j.
var baseTable = sync.OnceValue(func() *[64][9]affine {
	fe := func() *field.Element { return new(field.Element) }
	small := func(n uint32) *field.Element { return fe().Mult32(fe().One(), n) }
	d := fe().Multiply(fe().Negate(small(121665)), fe().Invert(small(121666)))

	table, unit := new([64][9]affine), edwards25519.NewGeneratorPoint()
	for i := range table {
		p := edwards25519.NewIdentityPoint()
		for j := range table[i] {
			if j > 0 {
				p.Add(p, unit)
			}
			x, y, z, t := p.ExtendedCoordinates()
			scale := fe().Invert(fe().Add(z, z))
			for k, value := range []*field.Element{fe().Add(y, x), fe().Subtract(y, x), fe().Multiply(d, fe().Add(t, t))} {
				table[i][j][k] = decode(value.Multiply(value, scale).Bytes())
			}
		}
		unit.Add(p, p)
	}
	return table
})
