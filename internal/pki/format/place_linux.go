package format

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// identify returns what a file keeps when it is renamed or linked, and what a copy lacks. The number of
// a deleted file is soon used again, hence the time of birth. That of the device changes between boots.
func identify(f *os.File) (string, error) {
	var info unix.Statx_t
	err := unix.Statx(int(f.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &info)
	return fmt.Sprint(info.Ino, info.Btime.Sec, info.Btime.Nsec), err
}
