//go:build !unix

package daemon

import "math"

func mostConns() int { return math.MaxInt32 }
