package sig

import "crypto"

// A StatefulKey is a private key that changes its state with each signature, and
// that anyone could forge with if it ever signed twice from the same state.
//
// The state is no part of the key's encoding. A new key holds its state in memory.
// A parsed key has none, and refuses to sign until it is given a store. Package pki
// gives one to each such key that it reads from a file.
type StatefulKey interface {
	crypto.Signer

	// SignaturesLeft reads the state, and returns how many more times the key can sign.
	SignaturesLeft() (uint64, error)

	// TakeState returns the state of a new key, to be put into a store. It works
	// only once, and the key cannot sign again until it is given that store.
	TakeState() ([]byte, error)

	// UseStore tells a key that has no state where its state is.
	UseStore(StateStore) error
}

// A StateStore holds the only copy of the state of a [StatefulKey].
type StateStore interface {
	// Load returns the state.
	Load() ([]byte, error)

	// Update replaces the state by what change returns, which has the same length.
	// No other Update, in any process, may run meanwhile. If it returns nil, the
	// new state must outlast a crash or a loss of power.
	Update(change func(state []byte) ([]byte, error)) error
}
