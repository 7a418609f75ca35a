//go:build unix

package outfile

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

var endingSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}

const noFollow = syscall.O_NOFOLLOW

// chownLike is content with the group alone, if the owner is likely to read the file through that.
func chownLike(f *os.File, old fs.FileInfo) error {
	owner := old.Sys().(*syscall.Stat_t)
	err := f.Chown(int(owner.Uid), int(owner.Gid))
	if err != nil && old.Mode()&0o040 != 0 {
		return f.Chown(-1, int(owner.Gid))
	}
	if err != nil {
		return f.Chown(int(owner.Uid), -1)
	}
	return nil
}

// lockFolder makes commands that write several files there take turns, where the file system allows.
func lockFolder(name string) (unlock func()) {
	dir, err := os.Open(name)
	if err != nil {
		return func() {}
	}
	for unix.Flock(int(dir.Fd()), unix.LOCK_EX) == unix.EINTR {
	}
	return func() { dir.Close() }
}
