//go:build (!amd64 && !arm64 && !arm.6) || purego

package modq

func ntt(p []uint16)                  { nttGeneric(p) }
func inverse(p []uint16)              { inverseGeneric(p) }
func mulValues(p, b NTTPoly)          { mulGeneric(p, b) }
func squaredDistance(a, b Poly) int64 { return squaredDistanceGeneric(a, b) }
