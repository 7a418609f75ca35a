package falcon

import (
	"crypto/sha3"

	"github.com/hybridtls/hybridtls/sig/falcon/internal/fft"
	"github.com/hybridtls/hybridtls/sig/falcon/internal/gauss"
	"github.com/hybridtls/hybridtls/sig/falcon/internal/modq"
	"github.com/hybridtls/hybridtls/sig/falcon/internal/ntru"
)

// gramSchmidtBound is 1.17²·q. It limits the squared length of both
// orthogonalised rows of the basis.
const gramSchmidtBound = 16822.4121

// generateKeyVarTime is Keygen (Algorithm 4). Its loop is NTRUGen (Algorithm 5),
// which draws candidates (f, g) until one completes to a good basis. Here the
// basis must also fit the private key's encoding (Section 3.11.5).
//
// A rejected candidate says nothing about the next, so the early exits are
// harmless; what the kept one leaks is described at ntru.SolveVarTime.
func (s *Scheme) generateKeyVarTime(random *sha3.SHAKE) *PrivateKey {
	key := newBasis(s.n())
	for {
		gauss.KeyPoly(key.f, random)
		gauss.KeyPoly(key.g, random)
		if !fits(key.f, s.fgBits) || !fits(key.g, s.fgBits) || !isShort(key.f, key.g) {
			continue
		}
		h, ok := publicPoly(key.f, key.g)
		if !ok || !ntru.SolveVarTime(key.F, key.G, key.f, key.g) {
			continue
		}
		// This checks the solver's equation as well.
		if k, err := s.newPrivateKey(key, h); err == nil {
			return k
		}
	}
}

// fits reports whether every magnitude is below 2^(width−1).
func fits(poly []int8, width int) bool {
	limit, over := 1<<(width-1)-1, 0
	for _, c := range poly {
		over |= (limit - int(c)) | (limit + int(c))
	}
	return over >= 0
}

// isShort reports whether (g, −f) and (q·f*, q·g*)/(f·f* + g·g*) are both short
// (Algorithm 5, lines 9 and 10).
func isShort(f, g []int8) bool {
	if float64(squaredNorm(f)+squaredNorm(g)) > gramSchmidtBound {
		return false
	}
	// By Parseval's identity, a squared norm is the mean over the roots.
	fHat, gHat := fft.New(f), fft.New(g)
	sum := 0.0
	for i := range fHat {
		sum += modq.Q * modq.Q / (fHat[i].Norm() + gHat[i].Norm())
	}
	return sum/float64(len(fHat)) < gramSchmidtBound
}
