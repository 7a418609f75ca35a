//go:build !unix

package tunnel

import "math"

func mostConns() int { return math.MaxInt32 }
