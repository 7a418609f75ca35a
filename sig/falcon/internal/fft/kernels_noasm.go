//go:build (!amd64 && !arm64) || purego

package fft

func split(p, a, roots Poly)     { splitGeneric(p, a, roots) }
func merge(p, roots Poly)        { mergeGeneric(p, roots) }
func mul(p, a, b Poly)           { mulGeneric(p, a, b) }
func addMul(p, a, b Poly)        { addMulGeneric(p, a, b) }
func addMulDiff(p, a, b, c Poly) { addMulDiffGeneric(p, a, b, c) }
