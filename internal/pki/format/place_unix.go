//go:build unix && !linux

package format

import (
	"fmt"
	"os"
	"syscall"
)

// identify returns what a file keeps when it is renamed or linked, and what a copy lacks.
func identify(f *os.File) (string, error) {
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	return fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino), nil
}
