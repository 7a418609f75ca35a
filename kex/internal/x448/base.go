package x448

import (
	"encoding/binary"
	"sync"

	"github.com/cloudflare/circl/ecc/goldilocks"
	"github.com/cloudflare/circl/math/fp448"
)

// A point of edwards448 is (x/z, y/z), and t is x·y/z.
type point struct{ x, y, z, t element }

var (
	identity = point{y: element{1}, z: element{1}}
	minusD   = element{39081 & 0xFF, 39081 >> 8}
)

// An affine point is x, y and -d·x·y.
type affine [3]element

// addScaled adds the point whose coordinates are those of q divided by some z, given
// the product of that z and p's. The formula has no exceptions (Hisil, Wong, Carter
// and Dawson, "Twisted Edwards curves revisited", Section 3.1).
func (p *point) addScaled(q *affine, zz *element) {
	var xx, yy, e, f, g, h element
	mul(&xx, &p.x, &q[0])
	mul(&yy, &p.y, &q[1])
	add(&e, &p.x, &p.y)
	add(&f, &q[0], &q[1])
	mul(&e, &e, &f)
	sub(&h, &yy, &xx)
	sub(&e, &e, &xx)
	sub(&e, &e, &yy)
	mul(&g, &p.t, &q[2])
	add(&f, zz, &g)
	sub(&g, zz, &g)
	mul(&p.x, &e, &f)
	mul(&p.y, &g, &h)
	mul(&p.z, &f, &g)
	mul(&p.t, &e, &h)
}

func (p *point) add(q point) {
	mul(&q.t, &q.t, &minusD)
	mul(&q.z, &q.z, &p.z)
	p.addScaled(&affine{q.x, q.y, q.t}, &q.z)
}

func (p *point) times16() {
	for range 4 {
		p.add(*p)
	}
}

// A scalar has 112 signed digits of four bits. The table serves every fourth, so
// it is passed four times, with a multiplication by 16 in between.
const digits, passes = 2 * Size, 4

const multiples = 8

// A row has 1 to 8 times a point. It is indexed by coordinate, by word and then by multiple.
type row [len(affine{})][Size / 8][multiples]uint64

func (r *row) set(j int, q *affine) {
	for c := range r {
		for i := range r[c] {
			r[c][i][j] = binary.LittleEndian.Uint64(q[c][8*i:])
		}
	}
}

type table struct {
	rows  [digits / passes]row // row i is for 16^(4i) times the base point
	start point                // 16^109 times it
}

// Base sets public to the point of private.
func Base(public, private *[Size]byte) {
	k, table := clamp(private), baseTable()
	var signed [digits]int8 // from -8 to 7
	var carry int8
	for i := range signed {
		digit := int8(k[i/2]>>(i%2*4)&15) + carry
		carry = (digit + 8) >> 4
		signed[i] = digit - carry<<4
	}
	// The top bit of k is set, so the last carry is 1. The passes take start to that 16^112.
	p := table.start
	for pass := passes - 1; pass >= 0; pass-- {
		for i := range table.rows {
			q := table.rows[i].lookup(signed[passes*i+pass])
			p.addScaled(&q, &p.z)
		}
		if pass > 0 {
			p.times16()
		}
	}
	// The Montgomery coordinate is y²/x², by RFC 7748, Section 4.2.
	square(&p.x, &p.x)
	square(&p.y, &p.y)
	encodeQuotient(public, &p.y, &p.x)
}

// lookup returns digit times the row's point. It reads the whole row.
func (r *row) lookup(digit int8) (q affine) {
	sign := int64(digit) >> 63
	magnitude := uint64(int64(digit) ^ sign - sign)
	is := func(n uint64) uint64 { return uint64(int64((magnitude^n)-1) >> 63) }
	m1, m2, m3, m4, m5, m6, m7, m8 := is(1), is(2), is(3), is(4), is(5), is(6), is(7), is(8)
	for c := range q {
		for i := range r[c] {
			w := &r[c][i]
			binary.LittleEndian.PutUint64(q[c][8*i:8*i+8], w[0]&m1|w[1]&m2|w[2]&m3|w[3]&m4|w[4]&m5|w[5]&m6|w[6]&m7|w[7]&m8)
		}
	}
	q[1][0] |= byte(is(0) & 1)
	for _, c := range [2]int{0, 2} {
		var minus element
		sub(&minus, &minus, &q[c])
		fp448.Cmov(&q[c], &minus, uint(sign&1))
	}
	return q
}

var baseTable = sync.OnceValue(func() *table {
	t, unit := new(table), identity
	unit.x, unit.y = goldilocks.Curve{}.Generator().ToAffine()
	mul(&unit.t, &unit.x, &unit.y)
	var points []point
	for range t.rows {
		p := identity
		for range multiples {
			p.add(unit)
			points = append(points, p)
		}
		unit.times16()
		t.start = unit
		for range passes - 1 {
			unit.times16()
		}
	}
	for i, q := range toAffine(points) {
		t.rows[i/multiples].set(i%multiples, &q)
	}
	return t
})

// toAffine inverts the product of all the denominators, and peels them off.
func toAffine(points []point) []affine {
	before := []element{{1}} // products of the denominators before each point's
	for i, p := range points {
		mul(&p.z, &p.z, &before[i])
		before = append(before, p.z)
	}
	list, rest := make([]affine, len(points)), inverse(&before[len(points)])
	for i := len(points) - 1; i >= 0; i-- {
		p, scale := &points[i], &before[i]
		mul(scale, scale, &rest)
		mul(&rest, &rest, &p.z)
		mul(&p.t, &p.t, &minusD)
		for c, coordinate := range []*element{&p.x, &p.y, &p.t} {
			mul(&list[i][c], coordinate, scale)
		}
	}
	return list
}
