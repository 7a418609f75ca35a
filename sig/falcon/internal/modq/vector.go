//go:build (amd64 || arm64 || arm.6) && !purego

package modq

import "math/bits"

// lanes is the size of a vector of AVX2, or of two of NEON.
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
	if !hasVectors {
		nttGeneric(p)
		return
	}
	var buf [maxDegree]uint16
	src, dst := p, buf[:len(p)]
	for _, roots := range forwardLayers[:log2(p)] {
		layerVector(dst, src, roots)
		src, dst = dst, src
	}
	scaleVector(p, src, &byOne)
}

func inverse(p []uint16) {
	if !hasVectors {
		inverseGeneric(p)
		return
	}
	var buf [maxDegree]uint16
	src, dst := p, buf[:len(p)]
	for layer := log2(p) - 1; layer >= 0; layer-- {
		inverseLayerVector(dst, src, inverseLayers[layer])
		src, dst = dst, src
	}
	scaleVector(p, src, &byInverseOfN[log2(p)])
}

func mulValues(p, b NTTPoly) {
	if !hasVectors {
		mulGeneric(p, b)
		return
	}
	montgomeryVector(p, b)
	scaleVector(p, p, &byMontgomery)
}

func squaredDistance(a, b Poly) int64 {
	if !hasVectors {
		return squaredDistanceGeneric(a, b)
	}
	var sums [4]int64
	distanceVector(&sums, a, b)
	return sums[0] + sums[1] + sums[2] + sums[3]
}

//go:noescape
func layerVector(dst, src []uint16, roots []multiplier)

//go:noescape
func inverseLayerVector(dst, src []uint16, roots []multiplier)

//go:noescape
func scaleVector(dst, src []uint16, by *multiplier)

//go:noescape
func montgomeryVector(p, b []uint16)

//go:noescape
func distanceVector(sums *[4]int64, a, b []uint16)
