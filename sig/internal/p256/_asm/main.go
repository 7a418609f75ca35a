// This program writes the amd64 kernels of package p256.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"

	. "github.com/hybridtls/hybridtls/internal/asm/_avo"
)

//go:generate go run . -out ../kernels_amd64.s -pkg p256

const elementSize = 32

func main() {
	ConstraintExpr("!purego")
	prime = Quads("prime", 4, 1<<64-1, 1<<32-1, 0, 1<<64-1<<32+1)

	TEXT("mul", NOSPLIT, "func(z, x, y *[4]uint64)")
	mul(Pointer("z"), Pointer("x"), Pointer("y"))
	RET()
	double()
	addDistinct()
	addAffine()
	lookup()
	negateIf()
	mix()
	Generate()
}

func local() Mem { return AllocLocal(elementSize) }

func coordinates(name string) (x, y, z Mem) {
	p := Pointer(name)
	return p, p.Offset(elementSize), p.Offset(2 * elementSize)
}

// double is the tangent rule in Jacobian coordinates, where a = −3 makes the
// slope's numerator 3(X − Z²)(X + Z²). Neighbouring products are independent, so that they overlap.
func double() {
	TEXT("double", NOSPLIT, "func(p *[3][4]uint64)")
	x, y, z := coordinates("p")
	slope, s, yy, t := local(), local(), local(), local()
	square(t, z)
	square(yy, y)
	mul(z, y, z)
	sub(slope, x, t)
	add(t, x, t)
	add(yy, yy, yy)
	mul(slope, slope, t)
	mul(s, x, yy)
	add(z, z, z)
	add(t, slope, slope)
	add(s, s, s) // 4XY²
	add(slope, slope, t)
	square(yy, yy)
	square(x, slope)
	add(t, s, s)
	add(yy, yy, yy) // 8Y⁴
	sub(x, x, t)
	sub(s, s, x)
	mul(y, slope, s)
	sub(y, y, yy)
	RET()
}

// addDistinct is the chord rule. It brings both points to the denominator Z₁Z₂.
func addDistinct() {
	TEXT("addDistinct", NOSPLIT, "func(p, q *[3][4]uint64)")
	x1, y1, z1 := coordinates("p")
	x2, y2, z2 := coordinates("q")
	a, b, run, rise := local(), local(), local(), local()
	square(a, z1)
	square(b, z2)
	mul(rise, y2, z1)
	mul(y1, y1, z2)
	mul(run, x2, a)
	mul(x1, x1, b)
	mul(rise, rise, a)
	mul(y1, y1, b)
	sub(run, run, x1)
	mul(z1, z1, z2)
	sub(rise, rise, y1)
	finishChord(x1, y1, z1, run, rise, a, b)
	RET()
}

// finishChord takes the first point and the differences to the second, over one denominator. It spoils a and b.
func finishChord(x1, y1, z1, run, rise, a, b Mem) {
	square(a, run)
	mul(z1, z1, run)
	mul(b, a, run) // run³
	mul(a, a, x1)
	square(x1, rise)
	mul(y1, y1, b)
	add(run, a, a)
	sub(x1, x1, b)
	sub(x1, x1, run)
	sub(a, a, x1)
	mul(a, a, rise)
	sub(y1, a, y1)
}
