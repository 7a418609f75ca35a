package xmss

import (
	"crypto"
	"encoding/binary"
	"fmt"
	"slices"
)

type publicKey struct {
	*params
	root, seed node
}

// Equal reports whether other is the same key of the same parameter set.
func (k *publicKey) Equal(other crypto.PublicKey) bool {
	o, ok := other.(*publicKey)
	return ok && *k == *o
}

// bytes is the encoding of RFC 8391, Sections 4.1.7 and 4.2.2.
func (k *publicKey) bytes() []byte {
	return slices.Concat(binary.BigEndian.AppendUint32(nil, k.typeCode), k.root[:], k.seed[:])
}

func (k *publicKey) hasher() *hasher { return &hasher{params: k.params, seed: k.seed} }

// verify is XMSSMT_verify (RFC 8391, Algorithm 17).
func (k *publicKey) verify(message, signature []byte) error {
	if len(signature) != k.signatureSize() {
		return fmt.Errorf("xmss: %s signature is %d bytes, want %d", k.name, len(signature), k.signatureSize())
	}
	var index uint64
	for _, b := range signature[:k.indexSize()] {
		index = index<<8 | uint64(b)
	}
	if index >= k.capacity() {
		return fmt.Errorf("xmss: %s signature has the index %d, and the last is %d", k.name, index, k.capacity()-1)
	}
	rest := signature[k.indexSize():]
	next := func() (x node) {
		rest = rest[copy(x[:], rest):]
		return x
	}

	h := k.hasher()
	signed := h.hashMessage(next(), k.root, index, message)
	for layer := range k.d { // XMSS_rootFromSig (Algorithm 13)
		id, leaf := k.locate(index, layer)
		var links wots
		for i := range links {
			links[i] = next()
		}
		signed = h.leafFrom(links, id, leaf, digits(signed))
		for height := range uint32(k.treeHeight()) {
			left, right := signed, next()
			if leaf>>height&1 == 1 {
				left, right = right, left
			}
			signed = h.randHash(&left, &right, &address{id, kindHashTree, 0, height, leaf >> (height + 1)})
		}
	}
	if signed != k.root {
		return fmt.Errorf("xmss: invalid %s signature", k.name)
	}
	return nil
}
