package judge

import (
	"crypto/tls"
	"crypto/x509"
	"slices"

	"github.com/hybridtls/hybridtls/hybrid"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/kex/mlkem"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

// A Strength rates a key exchange or a chain of certificates.
type Strength uint8

const (
	None       Strength = iota // there was none
	Unverified                 // a chain that nobody has verified
	Classical
	PostQuantum
	CNSA2
)

// StrengthNames has the name of each rating, as a report gives it.
var StrengthNames = []string{None: "", Unverified: "unverified", Classical: "classical", PostQuantum: "post-quantum", CNSA2: "cnsa2"}

// The one group and the one scheme of CNSA 2.0.
var (
	cnsa2Group  = mlkem.MLKEM1024()
	cnsa2Scheme = mldsa.MLDSA87()
)

// CNSA2Suite is its one cipher suite.
const CNSA2Suite = tls.TLS_AES_256_GCM_SHA384

// Weakest returns the lowest of the ratings that are not [None], or else that.
func Weakest(ratings ...Strength) (weakest Strength) {
	for _, s := range ratings {
		if s != None && (weakest == None || s < weakest) {
			weakest = s
		}
	}
	return weakest
}

// RateKeyExchange takes a nil group for one that is unknown. A code point says
// enough of a suite: no plug-in has a built-in one's, or a key below 128 bits.
func RateKeyExchange(version uint16, group *hybrid.Group, suite uint16) Strength {
	switch {
	case version != tls.VersionTLS13 || group == nil || group.Class != hybrid.PostQuantum:
		return Classical
	case group.ID == cnsa2Group.ID && suite == CNSA2Suite:
		return CNSA2
	}
	return PostQuantum
}

// RatePaths rates the best of some verified chains.
func RatePaths(set *certpath.Set, paths [][]*x509.Certificate) Strength {
	best := Unverified
	for _, path := range paths {
		best = max(best, ratePath(set, path))
	}
	return best
}

// A signature has the scheme of its signer's key, so the keys of a path say all there is to know.
func ratePath(set *certpath.Set, path []*x509.Certificate) Strength {
	switch {
	case !set.PostQuantumPath(path):
		return Classical
	case slices.ContainsFunc(path, lacksCNSA2Key):
		return PostQuantum
	}
	return CNSA2
}

// RateChain rates a chain as it is presented, which may lack its root.
func RateChain(set *certpath.Set, chain []*x509.Certificate) Strength {
	lacksSignature := func(cert *x509.Certificate) bool {
		code, _ := set.SignedWith(cert)
		return code != cnsa2Scheme.CodePoint()
	}
	switch {
	case !set.PostQuantumChain(chain):
		return Classical
	case slices.ContainsFunc(chain, lacksCNSA2Key) || slices.ContainsFunc(chain, lacksSignature):
		return PostQuantum
	}
	return CNSA2
}

func lacksCNSA2Key(cert *x509.Certificate) bool { return !cnsa2Scheme.Accepts(cert.PublicKey) }
