//go:build !purego

package modq

import (
	"math/bits"

	"golang.org/x/sys/cpu"
)

const lanes = 16

// A multiplier holds a centred constant w for each lane, and then w·2¹⁵/q rounded.
type multiplier = [2][lanes]int16

// newMultiplier repeats the constants, or takes the first, to fill the lanes.
func newMultiplier(constants ...uint16) (m multiplier) {
	for i := range lanes {
		w := int32(constants[i%len(constants)])
		scaled := (w<<15 + Q/2) / Q
		if w > Q/2 {
			w, scaled = w-Q, scaled-1<<15
		}
		m[0][i], m[1][i] = int16(w), int16(scaled)
	}
	return m
}

// layers returns the roots that each layer cycles through.
func layers(roots [maxDegree]uint16) (table [10][]multiplier) {
	for layer := range table {
		own := roots[1<<layer : 2<<layer]
		for i := 0; i < len(own); i += lanes {
			table[layer] = append(table[layer], newMultiplier(own[i:]...))
		}
	}
	return table
}

var (
	forwardLayers, inverseLayers = layers(roots(psi)), layers(roots(psiInverse))

	byOne        = newMultiplier(1)
	byMontgomery = newMultiplier(1 << 16 % Q)
	byInverseOfN = [...]multiplier{9: newMultiplier(inverseOf(512)), 10: newMultiplier(inverseOf(1024))}
)

func log2(p []uint16) int { return bits.TrailingZeros(uint(len(p))) }

func ntt(p []uint16) {
	if !cpu.X86.HasAVX2 {
		nttGeneric(p)
		return
	}
	var buf [maxDegree]uint16
	src, dst := p, buf[:len(p)]
	for _, roots := range forwardLayers[:log2(p)] {
		layerAVX2(dst, src, roots)
		src, dst = dst, src
	}
	scaleAVX2(p, src, &byOne)
}

func inverse(p []uint16) {
	if !cpu.X86.HasAVX2 {
		inverseGeneric(p)
		return
	}
	var buf [maxDegree]uint16
	src, dst := p, buf[:len(p)]
	for layer := log2(p) - 1; layer >= 0; layer-- {
		inverseLayerAVX2(dst, src, inverseLayers[layer])
		src, dst = dst, src
	}
	scaleAVX2(p, src, &byInverseOfN[log2(p)])
}

func mulValues(p, b NTTPoly) {
	if !cpu.X86.HasAVX2 {
		mulGeneric(p, b)
		return
	}
	montgomeryAVX2(p, b)
	scaleAVX2(p, p, &byMontgomery)
}

func squaredDistance(a, b Poly) int64 {
	if !cpu.X86.HasAVX2 {
		return squaredDistanceGeneric(a, b)
	}
	var sums [4]int64
	distanceAVX2(&sums, a, b)
	return sums[0] + sums[1] + sums[2] + sums[3]
}
