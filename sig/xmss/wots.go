package xmss

// A wots has one link of each chain. It is a WOTS+ private key, signature or
// public key, as the links are the first, the message's or the last.
type wots [chains]node

// digits returns the digest and its checksum in base w (RFC 8391, Algorithm 5).
// They are public, since a verifier computes them too.
func digits(digest node) (d [chains]uint32) {
	var checksum uint32
	for i, b := range digest {
		d[2*i], d[2*i+1] = uint32(b>>4), uint32(b&15)
		checksum += 2*(w-1) - d[2*i] - d[2*i+1]
	}
	d[len1], d[len1+1], d[len1+2] = checksum>>8, checksum>>4&15, checksum&15
	return d
}

// chain moves x from one step of a chain to a later one (Algorithm 2).
func (h *hasher) chain(x *node, a address, from, to uint32) {
	for a.minor = from; a.minor < to; a.minor++ {
		key, input := h.prf(&a, 0), h.masked(x, &a, 1)
		*x = h.keyed(domainF, &key, &input)
	}
}

// wotsAt derives a leaf's private key as SP 800-208, Section 7.2.1, does, and takes
// each chain as far as steps says. With a digest's digits that is WOTS_sign (Algorithm 5).
func (h *hasher) wotsAt(secret *node, id treeID, leaf uint32, steps [chains]uint32) (links wots) {
	for i := range links {
		a := address{id, kindOTS, leaf, uint32(i), 0}
		var encoded node
		a.put(&encoded, 0)
		links[i] = h.keyed(domainKeygen, secret, &h.seed, &encoded)
		h.chain(&links[i], a, 0, steps[i])
	}
	return links
}

// leafFrom takes each chain from its step to its end, which gives the public key
// (Algorithms 4 and 6), and compresses that with an L-tree (Algorithm 8).
func (h *hasher) leafFrom(links wots, id treeID, leaf uint32, steps [chains]uint32) node {
	for i := range links {
		h.chain(&links[i], address{id, kindOTS, leaf, uint32(i), 0}, steps[i], w-1)
	}
	row := links[:]
	for a := (address{id, kindLTree, leaf, 0, 0}); len(row) > 1; a.major++ {
		row = h.parents(row, a)
	}
	return row[0]
}

// leaf computes one leaf of a tree from the secret seed.
func (h *hasher) leaf(secret *node, id treeID, leaf uint32) node {
	var start [chains]uint32
	return h.leafFrom(h.wotsAt(secret, id, leaf, start), id, leaf, start)
}

// parents overwrites row with the row above it, whose first node has the address a.
// A node without a sibling, which only an L-tree has, moves up as it is.
func (h *hasher) parents(row []node, a address) []node {
	for i := range len(row) / 2 {
		row[i] = h.randHash(&row[2*i], &row[2*i+1], &a)
		a.minor++
	}
	if len(row)%2 == 1 {
		row[len(row)/2] = row[len(row)-1]
	}
	return row[:(len(row)+1)/2]
}
