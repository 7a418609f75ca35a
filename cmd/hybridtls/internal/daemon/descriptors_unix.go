//go:build unix

package daemon

import (
	"math"
	"syscall"
)

// mostConns leaves descriptors for the process's own use. A peer that could take
// the last one would stop us from reading the list that revokes it.
func mostConns() int {
	const reserve, perConn = 32, 2
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	all := int(min(limit.Cur, math.MaxInt32))
	return (all - min(reserve, all/2)) / perConn
}
