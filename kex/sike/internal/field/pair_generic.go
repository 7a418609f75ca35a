package field

// This file is the portable twin of the AVX2 code. It also counts weights. They
// follow from the formulas and not from the data, so any test of this path finds
// a formula that could overflow on either.

// A load is the weight of one element, and the subtractions that led to it.
type load struct{ weight, subtractions uint64 }

var fresh = load{weight: 1}

const overweight = "sike: a formula breaks the rules for the weights of a pair"

func allow(ok bool) {
	if !ok {
		panic(overweight)
	}
}

func (l load) plus(other load) load {
	l = load{l.weight + other.weight, l.subtractions + other.subtractions}
	allow(l.weight <= 4 && l.subtractions <= 2)
	return l
}

func (l load) minus(other load) load {
	allow(other.weight <= 1)
	return l.plus(load{other.weight, 1})
}

func (l load) times(other load) load {
	allow(l.weight*other.weight <= 9)
	return fresh
}

func (x *Pair[F]) loads() (first, second load) {
	return load{x.spare[0], x.spare[1]}, load{x.spare[2], x.spare[3]}
}

func (z *Pair[F]) setLoads(first, second load) {
	z.spare[0], z.spare[1], z.spare[2], z.spare[3] = first.weight, first.subtractions, second.weight, second.subtractions
}

// combineLoads gives z the loads that op makes of those of x and y.
func (z *Pair[F]) combineLoads(x, y *Pair[F], op func(x, y load) load) {
	x1, x2 := x.loads()
	y1, y2 := y.loads()
	z.setLoads(op(x1, y1), op(x2, y2))
}

func (z *Pair[F]) packGeneric(first, second *Element[F]) {
	z.first, z.second = *first, *second
	z.setLoads(fresh, fresh)
}

func (x *Pair[F]) splitGeneric() (first, second Element[F]) {
	one := New[F](1, 0).re
	return x.first.scaled(one), x.second.scaled(one)
}

func (z *Pair[F]) mulGeneric(x, y *Pair[F]) {
	z.combineLoads(x, y, load.times)
	z.first.Mul(&x.first, &y.first)
	z.second.Mul(&x.second, &y.second)
}

func (z *Pair[F]) squareGeneric(x *Pair[F]) {
	z.combineLoads(x, x, load.times)
	z.first.Square(&x.first)
	z.second.Square(&x.second)
}

func (z *Pair[F]) addGeneric(x, y *Pair[F]) {
	z.combineLoads(x, y, load.plus)
	lazyAdd(&z.first, &x.first, &y.first)
	lazyAdd(&z.second, &x.second, &y.second)
}

func (z *Pair[F]) subGeneric(x, y *Pair[F]) {
	z.combineLoads(x, y, load.minus)
	lazySub(&z.first, &x.first, &y.first)
	lazySub(&z.second, &x.second, &y.second)
}

func (z *Pair[F]) setGeneric(first, second Term[F]) {
	var t Element[F]
	z.setLoads(first.evaluate(&t), second.evaluate(&z.second))
	z.first = t
}

func (t Term[F]) evaluate(z *Element[F]) load {
	first, second := t.of.loads()
	switch t.kind {
	case firstTerm:
		*z = t.of.first
		return first
	case secondTerm:
		*z = t.of.second
		return second
	case sumTerm:
		lazyAdd(z, &t.of.first, &t.of.second)
		return first.plus(second)
	}
	lazySub(z, &t.of.first, &t.of.second)
	return first.minus(second)
}

func lazyAddGeneric[F Fp](z, x, y *Element[F]) {
	addLimbs(&z.re, &x.re, &y.re)
	addLimbs(&z.im, &x.im, &y.im)
}

// lazySubGeneric sets z to x − y + 4p.
func lazySubGeneric[F Fp](z, x, y *Element[F]) {
	p4 := &modulusOf[F]().p4
	z.re, z.im = subOffset(&x.re, &y.re, p4), subOffset(&x.im, &y.im, p4)
}
