package outfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
)

// A staged file is safely on the disk, and does not have its name yet.
type staged struct {
	*os.File
	path string // that it is to have
	temp string // that it has meanwhile, if any
}

// temporaryName is not hidden, so that whatever a crash leaves is seen.
func temporaryName(path string) string {
	name := filepath.Base(path)
	return filepath.Join(filepath.Dir(path), strings.ToValidUTF8(name[:min(len(name), 100)], "")+".unfinished-"+rand.Text()[:8])
}

// stage writes the content in the folder of its destination. The result is to be discarded.
func stage(file File) (*staged, error) {
	mode := fs.FileMode(0o666) // less the umask
	old, _ := os.Stat(file.Path)
	if file.Kind.private() || old != nil {
		mode = 0o600
	}
	s := &staged{path: file.Path}
	var err error
	if s.File, err = createUnnamed(filepath.Dir(file.Path), mode); err != nil { // few file systems have such files
		s.temp = temporaryName(file.Path)
		if s.File, err = os.OpenFile(s.temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
			return nil, err
		}
	}
	if file.Like != nil {
		old = file.Like
	}
	if old != nil {
		err = s.inherit(old, file.Kind.private())
	}
	if err == nil {
		_, err = s.Write(file.Content)
	}
	if err = cmp.Or(err, s.Sync()); err != nil {
		s.discard()
		return nil, err
	}
	return s, nil
}

// inherit lets the same users read the file as could read the old one, unless it is a secret and all could.
func (s *staged) inherit(old fs.FileInfo, private bool) error {
	mode := old.Mode().Perm()
	if private && mode&0o007 != 0 {
		mode = 0o600
	}
	if err := chownLike(s.File, old); err != nil && mode&0o004 == 0 {
		return fmt.Errorf("it cannot keep its owner and group, who might then be unable to read it (%v)", errors.Unwrap(err))
	}
	s.Chmod(mode) // fails on a file system that has no modes
	return nil
}

func (s *staged) discard() {
	s.Close()
	if s.temp != "" {
		os.Remove(s.temp)
	}
}

func (s *staged) publish(force bool) error {
	if s.temp == "" {
		// Unlike a rename, a link fails if the file exists.
		if err := linkUnnamed(s.File, s.path); !force || !errors.Is(err, fs.ErrExist) {
			return err
		}
		s.temp = temporaryName(s.path)
		if err := linkUnnamed(s.File, s.temp); err != nil {
			return err
		}
	}
	if err := s.Close(); err != nil {
		return err
	}
	if force {
		return os.Rename(s.temp, s.path)
	}
	if err := os.Link(s.temp, s.path); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// The file system has no links, so claim the name first.
	claim, err := os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = cmp.Or(claim.Close(), os.Rename(s.temp, s.path)); err != nil {
		os.Remove(s.path)
	}
	return err
}

// holdSignals keeps an interruption waiting until release is called.
func holdSignals() (release func()) {
	held := make(chan os.Signal, 1)
	for _, s := range endingSignals {
		if !signal.Ignored(s) {
			signal.Notify(held, s)
		}
	}
	return func() {
		signal.Stop(held)
		if self, err := os.FindProcess(os.Getpid()); err == nil && len(held) > 0 {
			self.Signal(<-held)
		}
	}
}

// GiveTo gives a file that has just been made to the owner of another, and to that one's group if it may
// write there. Only root can give a file away, and only root needs to, so a failure is no error.
func GiveTo(path, other string) {
	info, err := os.Stat(other)
	if err != nil {
		return
	}
	if f, err := os.OpenFile(path, os.O_RDONLY|noFollow, 0); err == nil {
		defer f.Close()
		if chownLike(f, info) == nil {
			f.Chmod(0o600 | info.Mode()&0o060)
		}
	}
}
