package xmss

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/hybridtls/hybridtls/sig"
)

// ErrExhausted is wrapped when a key has made all of its signatures.
var ErrExhausted = errors.New("the key is exhausted")

var errNoState = errors.New("xmss: the key has no record of the signatures that it has made, so it cannot sign; " +
	"load it by the name of its own file")

// A state is the part of a private key that changes.
type state struct {
	next  uint64 // the first index that is not spent
	trees []tree // by layer, for the index before next, or for index 0 in a new key
}

// encodeState writes the next index, the roots and the leaves of each layer, and an HMAC.
//
// Without the HMAC, whoever could write to the state could alter a lower tree, and
// a leaf of the layer above would then sign a second root. Verifying the signature would not show that.
func (k *privateKey) encodeState(s state) []byte {
	b := binary.BigEndian.AppendUint64(nil, s.next)
	for _, t := range s.trees {
		b = appendNodes(appendNodes(b, t.roots), t.leaves)
	}
	return append(b, k.tag(b)...)
}

func (k *privateKey) tag(b []byte) []byte {
	mac := hmac.New(sha256.New, k.bytes())
	mac.Write(b)
	return mac.Sum(nil)
}

func (k *privateKey) decodeState(b []byte) (state, error) {
	s := state{trees: k.public.newTrees()}
	size := 8 + len(s.trees)*(len(s.trees[0].roots)+len(s.trees[0].leaves))*n
	if len(b) != size+sha256.Size || !hmac.Equal(b[size:], k.tag(b[:size])) {
		return state{}, errors.New("xmss: the state is another key's, or it was altered")
	}
	s.next, b = binary.BigEndian.Uint64(b), b[8:]
	if s.next < k.floor {
		return state{}, fmt.Errorf("xmss: the state has gone back from index %d to %d, as if restored from a backup; retire this key", k.floor, s.next)
	}
	for _, t := range s.trees {
		for _, row := range [][]node{t.roots, t.leaves} {
			for i := range row {
				b = b[copy(row[i][:], b):]
			}
		}
	}
	return s, nil
}

// reserve spends an index, and returns it with the trees that serve it.
func (k *privateKey) reserve() (index uint64, trees []tree, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.store == nil {
		return 0, nil, errNoState
	}
	err = k.store.Update(func(b []byte) ([]byte, error) {
		s, err := k.decodeState(b)
		if err != nil {
			return nil, err
		}
		if s.next >= k.public.capacity() {
			return nil, fmt.Errorf("xmss: %w: it has made all %d signatures of %s", ErrExhausted, k.public.capacity(), k.public.name)
		}
		index, trees = s.next, s.trees
		k.public.advance(trees, &k.secret().seed, max(index, 1)-1, index)
		return k.encodeState(state{index + 1, trees}), nil
	})
	if err != nil {
		return 0, nil, err
	}
	k.floor = index + 1
	return index, trees, nil
}

func (k *privateKey) SignaturesLeft() (uint64, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.store == nil {
		return 0, errNoState
	}
	b, err := k.store.Load()
	if err != nil {
		return 0, err
	}
	s, err := k.decodeState(b)
	if err != nil {
		return 0, err
	}
	return k.public.capacity() - s.next, nil
}

// LeftAfter returns what SignaturesLeft did when the key had just made that signature.
func (k *privateKey) LeftAfter(signature []byte) uint64 {
	var index uint64
	for _, b := range signature[:min(len(signature), k.public.indexSize())] {
		index = index<<8 | uint64(b)
	}
	return k.public.capacity() - 1 - min(index, k.public.capacity()-1)
}

func (k *privateKey) TakeState() ([]byte, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	memory, ok := k.store.(*memoryStore)
	if !ok {
		return nil, errors.New("xmss: only a new key gives up its state, and only once, because two copies would sign with the same leaves")
	}
	k.store = nil
	return memory.state, nil
}

func (k *privateKey) UseStore(store sig.StateStore) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.store != nil {
		return errors.New("xmss: the key already has a state")
	}
	k.store = store
	return nil
}

// A memoryStore serves a new key, whose lock guards it. It need not outlast a
// crash, because no copy of the key can sign without it.
type memoryStore struct{ state []byte }

func (m *memoryStore) Load() ([]byte, error) { return m.state, nil }

func (m *memoryStore) Update(change func([]byte) ([]byte, error)) error {
	next, err := change(m.state)
	if err == nil {
		m.state = next
	}
	return err
}
