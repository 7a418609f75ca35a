//go:build (amd64 || arm64) && !purego

package fft

// The digit in a kernel's name is the number of values that it takes at a time.

//go:noescape
func split2(p, a, roots Poly)

//go:noescape
func merge2(p, roots Poly)

//go:noescape
func mul2(p, a, b Poly)

//go:noescape
func addMul2(p, a, b Poly)

//go:noescape
func addMulDiff2(p, a, b, c Poly)

// wide reports whether the kernels can walk p, whose length is a power of two.
func wide(p Poly) bool { return useKernels && len(p) >= 2 }

func split(p, a, roots Poly) {
	if wide(roots) {
		split2(p, a, roots)
	} else {
		split1(p, a, roots)
	}
}

func merge(p, roots Poly) {
	if wide(roots) {
		merge2(p, roots)
	} else {
		merge1(p, roots)
	}
}

func mul(p, a, b Poly) {
	if wide(p) {
		mul2(p, a, b)
	} else {
		mulGeneric(p, a, b)
	}
}

func addMul(p, a, b Poly) {
	if wide(p) {
		addMul2(p, a, b)
	} else {
		addMulGeneric(p, a, b)
	}
}

func addMulDiff(p, a, b, c Poly) {
	if wide(p) {
		addMulDiff2(p, a, b, c)
	} else {
		addMulDiffGeneric(p, a, b, c)
	}
}
