//go:build unix

package journal

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// stderr returns a second descriptor for it. Go ends a program that writes to a closed pipe through the first.
func stderr() (io.Writer, error) {
	fd, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, unix.Stderr+1)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "stderr"), nil
}
