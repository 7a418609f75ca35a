//go:build arm.6 && !purego

package modq

import "golang.org/x/sys/cpu"

var hasVectors = cpu.ARM.HasNEON
