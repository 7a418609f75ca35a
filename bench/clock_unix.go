//go:build linux || darwin

package bench

import (
	"time"

	"golang.org/x/sys/unix"
)

// processTime returns how much processor time the process has used.
func processTime() (time.Duration, bool) {
	var t unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t)
	return time.Duration(t.Nano()), err == nil
}
