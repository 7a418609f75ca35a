package mceliece

import "math/bits"

// A monic polynomial of degree t has the coefficient of x^(t−1−j) in element j.
type monic vector

// evaluate sets each of values to p at the same place in points.
func (p *monic) evaluate(values, points []vector) {
	for i := range values {
		values[i] = broadcast(1)
	}
	for j := range t {
		coefficient := broadcast((*vector)(p).at(j))
		for i := range values {
			values[i].mul(&values[i], &points[i])
			values[i].add(&coefficient)
		}
	}
}

// berlekampMassey finds the shortest linear recurrence of a sequence. If its length is t, full is
// all ones and p is its characteristic polynomial. Otherwise full is zero and p is of no use.
//
// This is the form without divisions, in which the connection polynomial has any constant term.
func berlekampMassey(sequence *[2 * t]element) (p monic, full uint64) {
	// The polynomials have the coefficient of x^(j+1) in element j. previous has no constant term.
	var connection, previous, window vector
	constant, lastDiscrepancy := broadcast(1), broadcast(1)
	previous.push(1)
	var length int64
	for i, s := range sequence {
		var terms vector
		terms.mul(&connection, &window)
		newest := constant
		newest.scale(s)
		d := terms.sum() ^ newest.at(0)
		discrepancy := broadcast(d)
		grows := nonzero(uint64(d)) &^ uint64((int64(i)-2*length)>>63)

		terms.mul(&previous, &discrepancy)
		previous.assign(&connection, grows)
		previous.push(constant.at(0) & element(grows))
		connection.mul(&connection, &lastDiscrepancy)
		connection.add(&terms)
		constant.mul(&constant, &lastDiscrepancy)

		lastDiscrepancy.assign(&discrepancy, grows)
		length += (int64(i) + 1 - 2*length) & int64(grows)
		window.push(s)
	}
	constant.invert()
	connection.mul(&connection, &constant)
	return monic(connection), ^nonzero(uint64(length - t))
}

// A code is the Goppa code Γ = (g, α₀, …, αₙ₋₁).
type code struct {
	g        monic
	support  [words]vector // the αⱼ
	gInverse [words]vector // 1/g(αⱼ)
}

// setSupport takes the αⱼ from an ordering of the field (Section 8.2, step 4).
func (c *code) setSupport(pi *ordering) {
	c.support = [words]vector{}
	for j, value := range pi[:n] {
		for i := range m {
			c.support[j/64][i] |= value >> (m - 1 - i) & 1 << (j % 64)
		}
	}
	c.g.evaluate(c.gInverse[:], c.support[:])
	for i := range c.gInverse {
		c.gInverse[i].invert()
	}
}

// locate returns the positions of the errors that have the given syndrome, if there are
// t of them (Section 7.4, steps 1 to 3). Otherwise it returns something that fails step 4.
func (c *code) locate(syndrome *[syndromeWords]uint64) (e bitVector) {
	// g² defines the same code as g, and gives the 2t sums that the search for a recurrence needs.
	var terms [syndromeWords]vector
	for i := range terms {
		terms[i].mul(&c.gInverse[i], &c.gInverse[i])
		terms[i].assign(new(vector), ^syndrome[i])
	}
	var sums [2 * t]element
	for power := range sums {
		var total vector
		for i := range terms {
			total.add(&terms[i])
			terms[i].mul(&terms[i], &c.support[i])
		}
		sums[power] = total.sum()
	}

	locator, _ := berlekampMassey(&sums)
	var values [words]vector
	locator.evaluate(values[:], c.support[:])
	for i := range e {
		e[i] = ^uint64(0)
		for _, word := range values[i] {
			e[i] &^= word
		}
	}
	e[words-1] &= lastWordMask
	return e
}

// A bitVector has n bits, and then zeros.
type bitVector [words]uint64

const lastWordMask = 1<<(n%64) - 1

func (e *bitVector) weight() (w int) {
	for _, word := range e {
		w += bits.OnesCount64(word)
	}
	return w
}
