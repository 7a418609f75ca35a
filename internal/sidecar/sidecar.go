// Package sidecar keeps a value beside another package's object, for as long as
// that object lives.
package sidecar

import (
	"runtime"
	"sync"
	"weak"
)

// A Map has one V for each K that it has been asked about. A V must not lead
// back to its K, or neither is ever freed. The zero Map is ready for use.
type Map[K, V any] struct {
	values sync.Map // weak.Pointer[K] to *V
}

// Of returns the value beside key, which starts out as the zero V.
func (m *Map[K, V]) Of(key *K) *V {
	handle := weak.Make(key)
	value, known := m.values.Load(handle)
	if !known {
		value, known = m.values.LoadOrStore(handle, new(V))
	}
	if !known {
		runtime.AddCleanup(key, func(handle weak.Pointer[K]) { m.values.Delete(handle) }, handle)
	}
	return value.(*V)
}

// Find returns the value beside key, or nil if nobody has asked for it.
func (m *Map[K, V]) Find(key *K) *V {
	value, _ := m.values.Load(weak.Make(key))
	found, _ := value.(*V)
	return found
}
