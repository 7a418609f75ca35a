package fft

// splitGeneric splits each block of 2·len(roots) values of a into p.
func splitGeneric(p, a, roots Poly) {
	h := len(roots)
	for ; len(p) > 0; p, a = p[2*h:], a[2*h:] {
		even, odd, plus, minus := p[:h], p[h:][:h], a[:h], a[h:][:h]
		for j, w := range roots {
			u, v := plus[j], minus[j]
			even[j], odd[j] = u.Add(v).Scale(0.5), u.Sub(v).Mul(w)
		}
	}
}

// mergeGeneric merges the halves of each block of 2·len(roots) values.
func mergeGeneric(p, roots Poly) {
	h := len(roots)
	for ; len(p) > 0; p = p[2*h:] {
		even, odd := p[:h], p[h:][:h]
		for j, w := range roots {
			u, v := even[j], odd[j].Mul(w)
			even[j], odd[j] = u.Add(v), u.Sub(v)
		}
	}
}

func mulGeneric(p, a, b Poly) {
	for i := range p {
		p[i] = a[i].Mul(b[i])
	}
}

func addMulGeneric(p, a, b Poly) {
	for i := range p {
		p[i] = p[i].Add(a[i].Mul(b[i]))
	}
}

func addMulDiffGeneric(p, a, b, c Poly) {
	for i := range p {
		p[i] = p[i].Add(a[i].Sub(b[i]).Mul(c[i]))
	}
}
