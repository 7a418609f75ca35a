//go:build !linux

package tunnel

import "time"

// resetDelay gives the last bytes a head start on a reset, since we cannot tell when they have arrived.
const resetDelay = 500 * time.Millisecond

func (*socket) collectFailure() bool { return false }
func (*socket) unacknowledged() int  { return 0 }
