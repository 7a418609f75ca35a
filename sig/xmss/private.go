package xmss

import (
	"crypto"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/hybridtls/hybridtls/sig"
)

type secrets struct {
	seed node // of all the one-time keys
	prf  node // SK_PRF, which randomizes the digests
}

type privateKey struct {
	public *publicKey
	secret func() *secrets // a function, because fmt cannot look inside one

	mu    sync.Mutex
	store sig.StateStore // nil if the key has no state
	floor uint64         // this value has signed with the index just below it
}

func newPrivateKey(public *publicKey, s secrets) *privateKey {
	return &privateKey{public: public, secret: func() *secrets { return &s }}
}

// deriveKey is XMSSMT_keyGen (RFC 8391, Algorithm 15), but builds only the first
// tree of each layer. The seeds are the secret one, SK_PRF and the public one.
func deriveKey(p *params, seeds *[3 * n]byte, report func(done, total int)) *privateKey {
	k := newPrivateKey(&publicKey{params: p, seed: node(seeds[2*n:])}, secrets{node(seeds[:]), node(seeds[n:])})
	var mu sync.Mutex
	done := 0
	finished := func(leaves int) {
		mu.Lock()
		defer mu.Unlock()
		done += leaves
		if report != nil {
			report(done, p.firstLeaves())
		}
	}
	trees := p.newTrees()
	for layer, t := range trees {
		k.public.build(t, &k.secret().seed, treeID{layer: uint32(layer)}, 0, finished)
	}
	k.public.root, _ = k.public.hasher().authenticate(trees[p.d-1], treeID{layer: uint32(p.d - 1)}, 0)
	k.store = &memoryStore{k.encodeState(state{0, trees})}
	return k
}

// No standard has a format for private keys. Ours is a version, the public key,
// the two secret seeds, and the SHA-256 of all those.
const (
	keyVersion     = 1
	privateKeySize = 1 + publicKeySize + 2*n + sha256.Size
)

func (k *privateKey) bytes() []byte {
	b := slices.Concat([]byte{keyVersion}, k.public.bytes(), k.secret().seed[:], k.secret().prf[:])
	sum := sha256.Sum256(b)
	return append(b, sum[:]...)
}

func (k *privateKey) Public() crypto.PublicKey { return k.public }

// Sign signs the whole message, once the store has recorded that its index is spent.
func (k *privateKey) Sign(_ io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	if opts != nil && opts.HashFunc() != 0 {
		return nil, errors.New("xmss: cannot sign a digest; pass the whole message and crypto.Hash(0)")
	}
	index, trees, err := k.reserve()
	if err != nil {
		return nil, err
	}
	signature := k.signAt(index, trees, message)
	if k.public.verify(message, signature) != nil {
		return nil, fmt.Errorf("xmss: the %s key made a faulty signature, which is withheld", k.public.name)
	}
	return signature, nil
}

// signAt is XMSSMT_sign (RFC 8391, Algorithm 16). Its time depends on the index
// and on the digests that it signs, and the signature shows all of those.
func (k *privateKey) signAt(index uint64, trees []tree, message []byte) []byte {
	p, h, encoded := k.public.params, k.public.hasher(), toByte(index)
	r := h.keyed(domainPRF, &k.secret().prf, &encoded)
	signature := append(make([]byte, 0, p.signatureSize()), encoded[n-p.indexSize():]...)
	signature = appendNodes(signature, []node{r})
	digest := h.hashMessage(r, k.public.root, index, message)
	for layer, t := range trees {
		id, leaf := p.locate(index, layer)
		links := h.wotsAt(&k.secret().seed, id, leaf, digits(digest))
		root, path := h.authenticate(t, id, leaf)
		signature = appendNodes(appendNodes(signature, links[:]), path)
		digest = root
	}
	return signature
}

func appendNodes(b []byte, nodes []node) []byte {
	for i := range nodes {
		b = append(b, nodes[i][:]...)
	}
	return b
}
