//go:build !purego

package fft

// The digit in a kernel's name is the number of values that it takes at a time.

//go:noescape
func split1(p, a, roots Poly)

//go:noescape
func split2(p, a, roots Poly)

//go:noescape
func merge1(p, roots Poly)

//go:noescape
func merge2(p, roots Poly)

//go:noescape
func mul2(p, a, b Poly)

//go:noescape
func addMul2(p, a, b Poly)

//go:noescape
func addMulDiff2(p, a, b, c Poly)

func split(p, a, roots Poly) {
	if len(roots) > 1 {
		split2(p, a, roots)
	} else {
		split1(p, a, roots)
	}
}

func merge(p, roots Poly) {
	if len(roots) > 1 {
		merge2(p, roots)
	} else {
		merge1(p, roots)
	}
}

func mul(p, a, b Poly) {
	if len(p) > 1 {
		mul2(p, a, b)
	} else {
		mulGeneric(p, a, b)
	}
}

func addMul(p, a, b Poly) {
	if len(p) > 1 {
		addMul2(p, a, b)
	} else {
		addMulGeneric(p, a, b)
	}
}

func addMulDiff(p, a, b, c Poly) {
	if len(p) > 1 {
		addMulDiff2(p, a, b, c)
	} else {
		addMulDiffGeneric(p, a, b, c)
	}
}
