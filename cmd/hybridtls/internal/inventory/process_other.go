//go:build !linux

package inventory

import (
	"errors"
	"iter"
)

// Processes yields only the reason why it can yield nothing.
func Processes() iter.Seq[Program] {
	return func(yield func(Program) bool) {
		yield(unreadable("", 0, errors.New("processes can be read only on Linux")))
	}
}
