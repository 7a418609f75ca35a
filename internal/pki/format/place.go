package format

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"os"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// A place is the digest of the identity of the one file in which a state may sign.
// The zero place is that of a state that has not yet been used in any.
type place [16]byte

// movedAway is the place of no file.
var movedAway = place{1}

var errCopied = errors.New("it is a copy, or has been moved, and two copies of a state would repeat a one-time signature; " +
	"sign where the original is, and move that with hybridtls cert move")

func placeOf(f *lockedfile.File) (place, error) {
	id, err := identify(f.File)
	sum := sha256.Sum256([]byte(id))
	return place(sum[:]), err
}

func unchanged(state []byte) ([]byte, error) { return state, nil }

// BindState ties the state of the key in that file to the file that it is in, as its next
// signature would. With onlyCopy it does so even if the state was tied to another.
func BindState(keyFile string, onlyCopy bool) error {
	return stateFile(keyFile+StateSuffix).locked(os.O_RDWR, func(f *lockedfile.File, here place) error {
		return bind(f, here, onlyCopy)
	})
}

func bind(f *lockedfile.File, here place, onlyCopy bool) error {
	_, bound, _, err := readState(f)
	if err != nil {
		return err
	}
	if onlyCopy && bound != movedAway {
		return replaceState(f, bound, here, unchanged)
	}
	return replaceState(f, here, here, unchanged)
}

// MoveState has write put the state of the key in one file beside another, and then lets that
// copy sign in the place of the original. At no moment can both sign.
func MoveState(from, to string, onlyCopy bool, write func(content []byte) error) error {
	err := stateFile(from+StateSuffix).locked(os.O_RDWR, func(f *lockedfile.File, here place) error {
		if err := bind(f, here, onlyCopy); err != nil {
			return err
		}
		state, _, _, err := readState(f)
		if err == nil {
			err = write(bytes.Repeat(encodeRecord(state, here), 2))
		}
		if err != nil {
			return err
		}
		return replaceState(f, here, movedAway, unchanged) // it may have other names
	})
	if err != nil {
		return err
	}
	return BindState(to, true)
}

// SyncFolder makes a new name outlast a loss of power. Windows and some file
// systems cannot, and the file is in place by then, so that is no error.
func SyncFolder(name string) {
	if dir, err := os.Open(name); err == nil {
		dir.Sync()
		dir.Close()
	}
}
