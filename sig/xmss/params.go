package xmss

import (
	"crypto/sha256"
	"crypto/sha3"
	"fmt"
)

// Every set here has n = 32 and w = 16 (RFC 8391, Section 5.2).
const (
	n      = 32
	w      = 16
	len1   = 2 * n
	len2   = 3
	chains = len1 + len2

	publicKeySize = 4 + 2*n
)

// A params is one parameter set. XMSS is XMSS^MT with one layer.
type params struct {
	name     string
	typeCode uint32 // what RFC 8391 calls the OID, with which a public key begins
	sum      func([]byte) node
	h, d     int // the total height, and the number of layers
}

func (p *params) treeHeight() int  { return p.h / p.d }
func (p *params) capacity() uint64 { return 1 << p.h }

// firstLeaves is the work of making a key.
func (p *params) firstLeaves() int { return p.d << p.treeHeight() }

func (p *params) indexSize() int {
	if p.d == 1 {
		return 4
	}
	return (p.h + 7) / 8
}

func (p *params) signatureSize() int { return p.indexSize() + n + (p.h+p.d*chains)*n }

// locate returns the tree and the leaf that a layer uses for the signature of that index.
func (p *params) locate(index uint64, layer int) (treeID, uint32) {
	height := p.treeHeight()
	index >>= layer * height
	return treeID{uint32(layer), index >> height}, uint32(index & (1<<height - 1))
}

// parameterSets returns the sets of RFC 8391, Sections 5.3 and 5.4, and the
// SHAKE256 sets of NIST SP 800-208, Section 5.3.
func parameterSets() (single, multi []*params) {
	for _, hash := range []struct {
		name                    string
		sum                     func([]byte) node
		firstSingle, firstMulti uint32
	}{
		{"sha2", sha256.Sum256, 0x01, 0x01},
		{"shake", shake128, 0x07, 0x11},
		{"shake256", shake256, 0x10, 0x29},
	} {
		for i, h := range []int{10, 16, 20} {
			name := fmt.Sprintf("xmss_%s_%d_256", hash.name, h)
			single = append(single, &params{name, hash.firstSingle + uint32(i), hash.sum, h, 1})
		}
		for i, shape := range []struct{ h, d int }{{20, 2}, {20, 4}, {40, 2}, {40, 4}, {40, 8}, {60, 3}, {60, 6}, {60, 12}} {
			name := fmt.Sprintf("xmssmt_%s_%d_%d_256", hash.name, shape.h, shape.d)
			multi = append(multi, &params{name, hash.firstMulti + uint32(i), hash.sum, shape.h, shape.d})
		}
	}
	return single, multi
}

func shake128(b []byte) node { return node(sha3.SumSHAKE128(b, n)) }
func shake256(b []byte) node { return node(sha3.SumSHAKE256(b, n)) }
