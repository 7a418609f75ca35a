package format

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/hybridtls/hybridtls/sig"
)

// StateSuffix, added to the name of the file of a [sig.StatefulKey], names the
// file of its state. If the first name is a symbolic link, its target's name counts.
const StateSuffix = ".state"

// EncodeStatefulKey is [Table.EncodePrivateKey] for a new key that has a state. It also
// returns the content of the state's file; see [StateSuffix]. Write that to one
// place only. The key that was passed can no longer sign, so load it from its file.
func (s *Table) EncodeStatefulKey(key sig.StatefulKey, password []byte) (keyPEM, stateFile []byte, err error) {
	der, err := s.marshalPKCS8(key)
	if err != nil {
		return nil, nil, err
	}
	if keyPEM, err = encodeKeyBlock(der, password); err != nil {
		return nil, nil, err
	}
	state, err := key.TakeState()
	if err != nil {
		return nil, nil, err
	}
	return keyPEM, bytes.Repeat(encodeRecord(state, place{}), 2), nil
}

// privateKey parses a key of the file. A stateful key gets the state that is beside
// the file. If the file is in memory or is a pipe, it gets none, and so cannot sign.
func (f *File) privateKey(b block, password []byte) (crypto.Signer, error) {
	key, err := f.set.parseKeyBlock(b, password)
	stateful, ok := key.(sig.StatefulKey)
	if err != nil || !ok || f.path == "" {
		return key, err
	}
	path, err := realPath(f.path)
	if err != nil {
		return nil, err
	}
	return key, stateful.UseStore(stateFile(path + StateSuffix))
}

// realPath returns the absolute name of the file that a name leads to.
func realPath(name string) (string, error) {
	path, err := filepath.EvalSymlinks(name)
	if err != nil {
		return "", err
	}
	if !strings.HasPrefix(path, "..") {
		return filepath.Abs(path)
	}
	dir, err := os.Getwd()
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir) // ".." leads to the real directory's parent
	}
	return filepath.Join(dir, path), err
}

// A stateFile is the path of a file that holds a state twice. The file is locked
// itself and is changed in place, so that all its names share one lock and one content.
// The two records are written one after the other, so a crash leaves one of them
// whole. A signature waits for both, so either of them is safe to go on from.
type stateFile string

func (name stateFile) Load() (state []byte, err error) {
	err = name.locked(os.O_RDONLY, func(f *lockedfile.File, here place) error {
		state, _, err = readOwnState(f, here)
		return err
	})
	return state, err
}

func (name stateFile) Update(change func([]byte) ([]byte, error)) error {
	return name.locked(os.O_RDWR, func(f *lockedfile.File, here place) error {
		if err := replaceState(f, here, here, change); err != nil {
			return err
		}
		// A move to another disk copies the file, and that copy may lack our change.
		written, errWritten := f.Stat()
		named, errNamed := os.Stat(string(name))
		if cmp.Or(errWritten, errNamed) != nil || !os.SameFile(written, named) {
			return errors.New("it was moved or replaced while in use")
		}
		return nil
	})
}

// locked never creates the file. A writer's lock is exclusive, and a crash releases it.
func (name stateFile) locked(flag int, use func(*lockedfile.File, place) error) error {
	switch info, err := os.Stat(string(name)); {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("pki: the key cannot sign without %s, the record of the signatures that it has made; "+
			"use the key where that file is, and never copy the file or restore it from a backup", name)
	case err == nil && !info.Mode().IsRegular():
		return Within(string(name), errors.New("the state of a key must be a regular file"))
	}
	f, err := lockedfile.OpenFile(string(name), flag, 0)
	if err != nil {
		return Within("the key cannot sign without a lock on its state", err)
	}
	defer f.Close()
	here, err := placeOf(f)
	if err == nil {
		err = use(f, here)
	}
	if err != nil {
		return Within(string(name), err)
	}
	return nil
}

// A disk is an open stateFile.
type disk interface {
	io.ReaderAt
	io.WriterAt
	Sync() error
}

// replaceState overwrites the record that it read last, since the other may be torn.
// The state must be free to sign at from, and is then bound to to.
func replaceState(d disk, from, to place, change func([]byte) ([]byte, error)) error {
	state, source, err := readOwnState(d, from)
	if err != nil {
		return err
	}
	next, err := change(state)
	if err != nil {
		return err
	}
	if len(next) != len(state) {
		return fmt.Errorf("the key changed the size of its state from %d to %d bytes", len(state), len(next))
	}
	record := encodeRecord(next, to)
	for _, i := range []int{1 - source, source} {
		if _, err := d.WriteAt(record, int64(i*len(record))); err != nil {
			return err
		}
		if err := d.Sync(); err != nil {
			return err
		}
	}
	return nil
}

func readOwnState(d io.ReaderAt, here place) (state []byte, source int, err error) {
	state, bound, source, err := readState(d)
	if err == nil && bound != (place{}) && bound != here {
		return nil, 0, errCopied
	}
	return state, source, err
}

// readState returns the state in the first record that is whole, and that record's number.
func readState(d io.ReaderAt) (state []byte, bound place, source int, err error) {
	content, err := io.ReadAll(io.NewSectionReader(d, 0, MaxFileSize+1))
	if err != nil {
		return nil, bound, 0, err
	}
	if len(content) > MaxFileSize {
		return nil, bound, 0, tooLarge(int64(len(content)))
	}
	for i, record := range [][]byte{content[:len(content)/2], content[len(content)/2:]} {
		if state, bound, ok := decodeRecord(record); ok {
			return state, bound, i, nil
		}
	}
	return nil, bound, 0, errors.New("it is damaged, or is not the state of a key, so the key cannot sign; do not restore it from a backup")
}

const (
	recordMagic = "hybridtls key state 1\n"
	boundMagic  = "hybridtls key state 2\n"
	blockSize   = 4096 // the two records share no block of the disk
)

// encodeRecord returns the magic, the state's length in four bytes, the state, the SHA-256 of all
// those, and zeros to the end of a block. A bound record has its place before the digest, of which
// it keeps half. Both kinds thus have one size, and binding is as safe from a crash as any change.
func encodeRecord(state []byte, bound place) []byte {
	magic, where := boundMagic, bound[:]
	if bound == (place{}) {
		magic, where = recordMagic, nil
	}
	record := slices.Concat([]byte(magic), binary.BigEndian.AppendUint32(nil, uint32(len(state))), state, where)
	sum := sha256.Sum256(record)
	record = append(record, sum[:len(sum)-len(where)]...)
	return append(record, make([]byte, -len(record)&(blockSize-1))...)
}

func decodeRecord(record []byte) (state []byte, bound place, ok bool) {
	rest := record[min(len(record), len(recordMagic)):]
	if len(rest) < 4 || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-4) {
		return nil, bound, false
	}
	state = rest[4:][:binary.BigEndian.Uint32(rest)]
	if bytes.HasPrefix(record, []byte(boundMagic)) {
		copy(bound[:], rest[4+len(state):])
	}
	return state, bound, bytes.Equal(encodeRecord(state, bound), record)
}
