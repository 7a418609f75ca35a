package x448

import (
	"testing"

	circl "github.com/cloudflare/circl/dh/x448"
	"github.com/cloudflare/circl/math/fp448"

	"github.com/hybridtls/hybridtls/internal/testing/trace"
)

// eight is about as many products as a point's addition or a step of the ladder has.
func eight(product func()) {
	for range 8 {
		product()
	}
}

// portableStep is the twin of ladderStep, in circl's field and the names of RFC 7748, Section 5.
func portableStep(state *[5]element, swap uint64) {
	x1, x2, z2, x3, z3 := &state[0], &state[1], &state[2], &state[3], &state[4]
	fp448.Cswap(x2, x3, uint(swap))
	fp448.Cswap(z2, z3, uint(swap))
	var a, b, c, d, e element
	fp448.Add(&a, x2, z2)
	fp448.Sub(&b, x2, z2)
	fp448.Add(&c, x3, z3)
	fp448.Sub(&d, x3, z3)
	fp448.Mul(&d, &d, &a)
	fp448.Mul(&c, &c, &b)
	fp448.Add(x3, &d, &c)
	fp448.Sqr(x3, x3)
	fp448.Sub(z3, &d, &c)
	fp448.Sqr(z3, z3)
	fp448.Mul(z3, z3, x1)
	fp448.Sqr(&a, &a)
	fp448.Sqr(&b, &b)
	fp448.Sub(&e, &a, &b)
	fp448.Mul(x2, &a, &b)
	fp448.Mul(z2, &e, &minusD) // which is also a24
	fp448.Add(z2, z2, &a)
	fp448.Mul(z2, z2, &e)
}

// tracedStep is the kernel, on the machine that has one.
var tracedStep = portableStep

func TestTrace(t *testing.T) {
	var z, x, y element
	var state [5]element
	secret := func(fill func([]byte)) {
		fill(x[:])
		fill(y[:])
		state = [5]element{x, y, x, x, y}
	}
	trace.Check(t, func() []trace.Case {
		return []trace.Case{
			{Name: "eight products", Secret: secret,
				Run:  func() { eight(func() { mul(&z, &x, &y) }) },
				Twin: func() { eight(func() { fp448.Mul(&z, &x, &y) }) }},
			{Name: "eight squares", Secret: secret,
				Run:  func() { eight(func() { square(&z, &x) }) },
				Twin: func() { eight(func() { fp448.Sqr(&z, &x) }) }},
			{Name: "ladder step", Secret: secret,
				Run:  func() { tracedStep(&state, uint64(x[0]&1)) },
				Twin: func() { portableStep(&state, uint64(x[0]&1)) }},
			{Name: "base", Secret: secret,
				Run:  func() { Base((*[Size]byte)(&z), (*[Size]byte)(&x)) },
				Twin: func() { circl.KeyGen((*circl.Key)(&z), (*circl.Key)(&x)) }},
			{Name: "multiply", Secret: secret,
				Run:  func() { Multiply((*[Size]byte)(&z), (*[Size]byte)(&x), (*[Size]byte)(&y)) },
				Twin: func() { circl.Shared((*circl.Key)(&z), (*circl.Key)(&x), (*circl.Key)(&y)) }},
		}
	})
}
