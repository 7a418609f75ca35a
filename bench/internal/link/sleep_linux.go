package link

import (
	"time"

	"golang.org/x/sys/unix"
)

// On Linux the runtime waits in whole milliseconds, which is longer than a data
// centre's round trip. The last stretch is therefore left to the kernel.
const timerSlack = 1200 * time.Microsecond

func sleepUntil(due time.Time) {
	for left := time.Until(due); left > 0; left = time.Until(due) {
		span := unix.NsecToTimespec(int64(left))
		unix.Nanosleep(&span, nil) // fails only when a signal cuts it short
	}
}
