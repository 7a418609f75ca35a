package isogeny

import "github.com/hybridtls/hybridtls/kex/sike/internal/field"

// A Strategy lists the splits of a binary tree in preorder. To use up a point
// that is good for h > 1 steps, take the next entry g, use up the multiple that
// is good for h − g steps while carrying the point along, and then its image.
type Strategy []int

// Optimal returns the cheapest strategy for a number of steps, given the cost of
// multiplying by one step's degree and of carrying a point through one step
// (De Feo, Jao and Plût, ePrint 2011/506).
func Optimal(steps, multiply, carry int) Strategy {
	cost, split := make([]int, steps+1), make([]int, steps+1)
	for h := 2; h <= steps; h++ {
		for g := 1; g < h; g++ {
			if c := cost[h-g] + cost[g] + g*multiply + (h-g)*carry; g == 1 || c < cost[h] {
				cost[h], split[h] = c, g
			}
		}
	}
	var s Strategy
	var list func(h int)
	list = func(h int) {
		if h > 1 {
			s = append(s, split[h])
			list(h - split[h])
			list(split[h])
		}
	}
	list(steps)
	return s
}

// A Chain is the plan for an isogeny of degree 2^e or 3^e.
type Chain struct {
	first, degree int // of the first step, and of the others
	strategy      Strategy
}

// Chain2 plans the degree 2^e in steps of degree 4. If e is odd, the first leaf
// of the same tree is a step of degree 2.
func Chain2(e int) Chain {
	// In quarters of a multiplication, with a squaring at three: two doublings
	// are 8M + 4S, and an image is 6M + 2S.
	return Chain{4 >> (e % 2), 4, Optimal((e+1)/2, 44, 30)}
}

// Chain3 plans the degree 3^e, given a strategy for e steps.
func Chain3(s Strategy) Chain { return Chain{3, 3, s} }

// Steps returns the number of steps.
func (c Chain) Steps() int { return len(c.strategy) + 1 }

// maxDepth bounds the points that the strategies of the four primes hold at once.
const maxDepth = 12

// Walk moves e to its quotient by kernel, and replaces up to three points by their
// images. It reports whether kernel had exactly the chain's degree as its order,
// and did not lie above (0, 0); if not, the results mean nothing.
//
// If dual is not nil, it becomes the dual isogeny. For a chain of degree 3^e, the
// first point must then have order 3 and lie outside the kernel.
func (e *Curve[F]) Walk(c Chain, kernel Point[F], points []Point[F], dual *Dual[F]) (ok field.Choice) {
	var (
		saved   [maxDepth]field.Pair[F]
		heights [maxDepth]int
		depth   int
		carried [len(Basis[F]{})]field.Pair[F]
		s       step[F]
	)
	for i, p := range points {
		carried[i] = p.pair()
	}
	if dual != nil {
		dual.steps = make([]dualStep[F], c.Steps())
	}
	curve := e.pair()
	saved[0], heights[0] = kernel.pair(), c.Steps()
	for i, splits := 0, c.strategy; depth >= 0; i, depth = i+1, depth-1 {
		for ; heights[depth] > 1; depth, splits = depth+1, splits[1:] {
			g := splits[0]
			saved[depth+1] = saved[depth]
			heights[depth], heights[depth+1] = g, heights[depth]-g
			if c.degree == 3 {
				triple(&curve, &saved[depth+1], g)
			} else {
				double(&curve, &saved[depth+1], 2*g)
			}
		}
		degree := c.degree
		if i == 0 {
			degree = c.first
			ok = e.isKernel(degree, pointOf(&saved[depth]))
		}
		s.take(&curve, degree, &saved[depth])
		s.push(saved[:depth])
		s.push(carried[:len(points)])
		if dual != nil {
			dual.steps[i].set(&s, &curve, &saved[depth], &carried[0])
		}
	}
	for i := range points {
		points[i] = pointOf(&carried[i])
	}
	e.c4, e.plus = curve.Split()
	e.minus = e.plus.Minus(e.c4)
	return ok
}

func (e *Curve[F]) isKernel(degree int, k Point[F]) field.Choice {
	if degree == 3 {
		return e.HasOrder3(k)
	}
	e.Double(&k, degree/4)
	proper := 1 &^ k.X.IsZero() &^ k.Z.IsZero()
	e.Double(&k, 1)
	return proper & k.Z.IsZero()
}
