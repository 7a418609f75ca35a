package xmss

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// A tree is what a signer keeps of the tree that one layer is using. The tree is cut
// at half its height into subtrees, so that an authentication path takes only
// a few hashes, and each leaf is computed twice in the tree's life. All of it is public.
type tree struct {
	roots  []node // of all the subtrees
	leaves []node // of the subtree in use
}

func (p *params) subtreeHeight() int { return p.treeHeight() / 2 }

func (p *params) newTrees() []tree {
	trees := make([]tree, p.d)
	for i := range trees {
		trees[i] = tree{make([]node, 1<<(p.treeHeight()-p.subtreeHeight())), make([]node, 1<<p.subtreeHeight())}
	}
	return trees
}

// climb returns the root above row, and the authentication path of the node at
// position. The row is at that height of the tree, and is the aligned run of nodes around that one.
func (h *hasher) climb(row []node, id treeID, height int, position uint32) (root node, path []node) {
	for row = slices.Clone(row); len(row) > 1; height, position = height+1, position/2 {
		offset := position % uint32(len(row))
		path = append(path, row[offset^1])
		row = h.parents(row, address{id, kindHashTree, 0, uint32(height), (position - offset) / 2})
	}
	return row[0], path
}

// authenticate returns the root of t, and the path of a leaf in its current subtree.
func (h *hasher) authenticate(t tree, id treeID, leaf uint32) (root node, path []node) {
	_, lower := h.climb(t.leaves, id, 0, leaf)
	root, upper := h.climb(t.roots, id, h.subtreeHeight(), leaf>>h.subtreeHeight())
	return root, append(lower, upper...)
}

// fillSubtree computes the leaves of the subtree of that number.
func (h *hasher) fillSubtree(leaves []node, secret *node, id treeID, subtree uint32) {
	for i := range leaves {
		leaves[i] = h.leaf(secret, id, subtree<<h.subtreeHeight()+uint32(i))
	}
}

// build computes a whole tree on all processors, and keeps the subtree that has
// leaf. It calls finished, from any goroutine, with the number of each batch of leaves.
func (k *publicKey) build(t tree, secret *node, id treeID, leaf uint32, finished func(leaves int)) {
	var taken atomic.Uint32
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			h, leaves := k.hasher(), make([]node, len(t.leaves))
			for i := taken.Add(1) - 1; int(i) < len(t.roots); i = taken.Add(1) - 1 {
				h.fillSubtree(leaves, secret, id, i)
				t.roots[i], _ = h.climb(leaves, id, 0, i<<k.subtreeHeight())
				if i == leaf>>k.subtreeHeight() {
					copy(t.leaves, leaves)
				}
				finished(len(leaves))
			}
		})
	}
	workers.Wait()
}

// advance makes the trees that served one index serve another.
func (k *publicKey) advance(trees []tree, secret *node, from, to uint64) {
	for layer, t := range trees {
		oldID, oldLeaf := k.locate(from, layer)
		id, leaf := k.locate(to, layer)
		if subtree := leaf >> k.subtreeHeight(); id != oldID {
			k.build(t, secret, id, leaf, func(int) {})
		} else if subtree != oldLeaf>>k.subtreeHeight() {
			k.hasher().fillSubtree(t.leaves, secret, id, subtree)
		}
	}
}
