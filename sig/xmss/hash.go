package xmss

import (
	"crypto/subtle"
	"encoding/binary"
	"slices"
)

// A node is any value of n bytes: a seed, a link of a chain or a node of a tree.
type node = [n]byte

// A treeID is the place of one tree in the hypertree.
type treeID struct {
	layer uint32
	tree  uint64
}

// An address makes each call of a hash function unique (RFC 8391, Section 2.5).
// The last word, keyAndMask, is an argument of prf.
type address struct {
	treeID
	kind  uint32
	leaf  uint32 // the OTS or L-tree address; zero in a hash tree
	major uint32 // the chain, or the height in a tree
	minor uint32 // the step in the chain, or the index at that height
}

const (
	kindOTS = iota
	kindLTree
	kindHashTree
)

func (a *address) put(b *node, keyAndMask uint32) {
	binary.BigEndian.PutUint32(b[0:], a.layer)
	binary.BigEndian.PutUint64(b[4:], a.tree)
	binary.BigEndian.PutUint32(b[12:], a.kind)
	binary.BigEndian.PutUint32(b[16:], a.leaf)
	binary.BigEndian.PutUint32(b[20:], a.major)
	binary.BigEndian.PutUint32(b[24:], a.minor)
	binary.BigEndian.PutUint32(b[28:], keyAndMask)
}

// The first n bytes of an input tell the functions apart (RFC 8391, Section 5.1).
const (
	domainF = iota
	domainH
	domainMessage
	domainPRF
	domainKeygen // SP 800-208, Section 5
)

// toByte is toByte(x, n) of RFC 8391, Section 2.4.
func toByte(x uint64) (b node) {
	binary.BigEndian.PutUint64(b[n-8:], x)
	return b
}

// A hasher has the keyed functions of one key, for one goroutine.
type hasher struct {
	*params
	seed  node // the public SEED
	input [4 * n]byte
}

// keyed hashes the domain, the key and the parts of the message.
func (h *hasher) keyed(domain byte, key *node, parts ...*node) node {
	h.input[n-1] = domain
	*(*node)(h.input[n:]) = *key
	for i, part := range parts {
		*(*node)(h.input[(2+i)*n:]) = *part
	}
	return h.sum(h.input[:(2+len(parts))*n])
}

func (h *hasher) prf(a *address, keyAndMask uint32) node {
	var encoded node
	a.put(&encoded, keyAndMask)
	return h.keyed(domainPRF, &h.seed, &encoded)
}

func (h *hasher) masked(x *node, a *address, mask uint32) node {
	result := h.prf(a, mask)
	subtle.XORBytes(result[:], result[:], x[:])
	return result
}

// randHash is RAND_HASH (RFC 8391, Algorithm 7).
func (h *hasher) randHash(left, right *node, a *address) node {
	key, l, r := h.prf(a, 0), h.masked(left, a, 1), h.masked(right, a, 2)
	return h.keyed(domainH, &key, &l, &r)
}

// hashMessage is H_msg, with the key that Algorithm 12 gives it.
func (h *hasher) hashMessage(r, root node, index uint64, message []byte) node {
	domain, encoded := toByte(domainMessage), toByte(index)
	return h.sum(slices.Concat(domain[:], r[:], root[:], encoded[:], message))
}
