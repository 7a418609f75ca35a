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
	return keyPEM, bytes.Repeat(encodeRecord(state), 2), nil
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
	err = name.locked(os.O_RDONLY, func(f *lockedfile.File) error {
		state, _, err = readState(f)
		return err
	})
	return state, err
}

func (name stateFile) Update(change func([]byte) ([]byte, error)) error {
	return name.locked(os.O_RDWR, func(f *lockedfile.File) error {
		if err := replaceState(f, change); err != nil {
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
func (name stateFile) locked(flag int, use func(*lockedfile.File) error) error {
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
	if err := use(f); err != nil {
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
func replaceState(d disk, change func([]byte) ([]byte, error)) error {
	state, source, err := readState(d)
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
	record := encodeRecord(next)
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

// readState returns the state in the first record that is whole, and that record's number.
func readState(d io.ReaderAt) (state []byte, source int, err error) {
	content, err := io.ReadAll(io.NewSectionReader(d, 0, MaxFileSize+1))
	if err != nil {
		return nil, 0, err
	}
	if len(content) > MaxFileSize {
		return nil, 0, tooLarge(int64(len(content)))
	}
	for i, record := range [][]byte{content[:len(content)/2], content[len(content)/2:]} {
		if state, ok := decodeRecord(record); ok {
			return state, i, nil
		}
	}
	return nil, 0, errors.New("it is damaged, or is not the state of a key, so the key cannot sign; do not restore it from a backup")
}

const (
	recordMagic = "hybridtls key state 1\n"
	blockSize   = 4096 // the two records share no block of the disk
)

// encodeRecord returns the magic, the state's length in four bytes, the state,
// the SHA-256 of all those, and zeros to the end of a block.
func encodeRecord(state []byte) []byte {
	record := slices.Concat([]byte(recordMagic), binary.BigEndian.AppendUint32(nil, uint32(len(state))), state)
	sum := sha256.Sum256(record)
	record = append(record, sum[:]...)
	return append(record, make([]byte, -len(record)&(blockSize-1))...)
}

func decodeRecord(record []byte) (state []byte, ok bool) {
	rest, ok := bytes.CutPrefix(record, []byte(recordMagic))
	if !ok || len(rest) < 4 || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-4) {
		return nil, false
	}
	state = rest[4:][:binary.BigEndian.Uint32(rest)]
	return state, bytes.Equal(encodeRecord(state), record)
}
