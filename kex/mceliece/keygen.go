package mceliece

import (
	"crypto/sha3"
	"encoding/binary"
)

// An ordering is a permutation π of the numbers below q.
type ordering [q]uint64

// An attempt is one round of SeededKeyGen (Section 8.3). Each has a seed of its own,
// so the step at which one is thrown away says nothing of the key that is kept.
type attempt struct {
	code
	seed, next [seedSize]byte // δ and δ′
	rejection  [n / 8]byte    // s
	pi         ordering
	columns    uint64          // the column selection c (Section 9.2.11)
	matrix     [rows]bitVector // ends as (I|T)
}

// run reports whether seed gives a key.
func (a *attempt) run(seed [seedSize]byte, semiSystematic bool) bool {
	const domain = 64
	var orderingBits [4 * q]byte
	var polynomialBits [2 * t]byte
	a.seed = seed
	prg := sha3.NewSHAKE256()
	prg.Write(append([]byte{domain}, seed[:]...))
	for _, part := range [][]byte{a.rejection[:], orderingBits[:], polynomialBits[:], a.next[:]} {
		prg.Read(part)
	}
	if !a.pi.generate(&orderingBits) || !a.g.generate(&polynomialBits) {
		return false
	}

	// MatGen (Section 7.2.3). The first columns decide whether it succeeds, and which columns are
	// swapped. The matrix of the code with its support swapped alike then has a systematic form.
	a.fillMatrix()
	if !a.selectColumns() {
		return false
	}
	if !semiSystematic && a.columns != 1<<mu-1 {
		return false
	}
	a.fillMatrix()
	if !triangulate(&a.matrix, rows, words) {
		return false
	}
	substituteBack(&a.matrix)
	return true
}

// generate is FieldOrdering (Section 8.2).
func (pi *ordering) generate(random *[4 * q]byte) bool {
	for i := range pi {
		pi[i] = uint64(binary.LittleEndian.Uint32(random[4*i:]))<<m | uint64(i)
	}
	pi.sort()
	distinct := ^uint64(0)
	for i := range q - 1 {
		distinct &= nonzero((pi[i] ^ pi[i+1]) >> m)
	}
	for i := range pi {
		pi[i] %= q
	}
	return distinct != 0
}

// sort is Batcher's bitonic network, which compares the same places whatever they hold. The values are below 2⁶³.
func (pi *ordering) sort() {
	compare := func(flip int) {
		for i := range pi {
			if j := i ^ flip; i < j {
				pi.swap(i, j, -((pi[j] - pi[i]) >> 63))
			}
		}
	}
	for size := 2; size <= q; size *= 2 {
		compare(size - 1)
		for distance := size / 4; distance > 0; distance /= 2 {
			compare(distance)
		}
	}
}

// swap exchanges two places if mask is all ones.
func (pi *ordering) swap(i, j int, mask uint64) {
	difference := (pi[i] ^ pi[j]) & mask
	pi[i] ^= difference
	pi[j] ^= difference
}

// generate is Irreducible (Section 8.1). The minimal polynomial of β is irreducible,
// so it is also that of the sequence of the constant terms of β's powers.
func (p *monic) generate(random *[2 * t]byte) bool {
	var beta, power vector
	for j := t - 1; j >= 0; j-- {
		beta.push(element(binary.LittleEndian.Uint16(random[2*j:])))
	}
	power.push(1)
	var sequence [2 * t]element
	for i := range sequence {
		sequence[i] = power.at(0)
		power = extensionMul(&power, &beta)
	}
	var full uint64
	*p, full = berlekampMassey(&sequence)
	return full != 0
}

// fillMatrix sets the support from the ordering, and the matrix to the bits of αⱼⁱ/g(αⱼ).
func (a *attempt) fillMatrix() {
	a.setSupport(&a.pi)
	for word, entry := range a.gInverse {
		for i := range t {
			for bit, plane := range entry {
				a.matrix[i*m+bit][word] = plane
			}
			entry.mul(&entry, &a.support[word])
		}
	}
}

// selectColumns finds the last μ pivots among ν columns, and swaps the ordering so as to bring them
// forward. It reports whether the matrix has a semi-systematic form, and leaves it half reduced.
func (a *attempt) selectColumns() bool {
	const first = rows - mu
	if !triangulate(&a.matrix, first, first/64+2) {
		return false
	}
	var block [mu]uint64
	for i, row := range a.matrix[first:] {
		block[i] = row[first/64]>>(first%64) | row[first/64+1]<<(64-first%64)
	}
	a.columns = 0
	for i := range block {
		var remaining uint64
		for _, row := range block[i:] {
			remaining |= row
		}
		if remaining == 0 {
			return false
		}
		pivot := remaining & -remaining
		for _, row := range block[i+1:] {
			block[i] ^= row &^ nonzero(block[i]&pivot)
		}
		for j := i + 1; j < mu; j++ {
			block[j] ^= block[i] & nonzero(block[j]&pivot)
		}
		for j := i + 1; j < nu; j++ {
			a.pi.swap(first+i, first+j, -(pivot >> j & 1))
		}
		a.columns |= pivot
	}
	return true
}

// bit returns all ones if bit j is set, and otherwise zero.
func (e *bitVector) bit(j int) uint64 { return -(e[j/64] >> (j % 64) & 1) }

// addIf adds source to row if mask is all ones.
func addIf(row, source []uint64, mask uint64) {
	source = source[:len(row)]
	i := 0
	for ; i <= len(row)-4; i += 4 { // the compiler does not unroll, and key generation spends its time here
		r, s := (*[4]uint64)(row[i:i+4]), (*[4]uint64)(source[i:i+4])
		r[0] ^= s[0] & mask
		r[1] ^= s[1] & mask
		r[2] ^= s[2] & mask
		r[3] ^= s[3] & mask
	}
	for ; i < len(row); i++ {
		row[i] ^= source[i] & mask
	}
}

// triangulate puts ones on the first places of the diagonal and zeros below
// them, and reports whether it could. It works on the first words of each row.
func triangulate(matrix *[rows]bitVector, pivots, width int) bool {
	for i := range pivots {
		pivot := matrix[i][i/64 : width]
		for j := i + 1; j < rows; j++ {
			addIf(pivot, matrix[j][i/64:], ^matrix[i].bit(i))
		}
		if matrix[i].bit(i) == 0 {
			return false
		}
		for j := i + 1; j < rows; j++ {
			addIf(matrix[j][i/64:width], pivot, matrix[j].bit(i))
		}
	}
	return true
}

// substituteBack turns the right part of a triangular matrix into T. The left part is not needed afterwards.
func substituteBack(matrix *[rows]bitVector) {
	for i := rows - 1; i > 0; i-- {
		for j := range i {
			addIf(matrix[j][syndromeWords:], matrix[i][syndromeWords:], matrix[j].bit(i))
		}
	}
}
