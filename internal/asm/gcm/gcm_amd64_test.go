//go:build !purego

package gcm

import (
	"math"
	"testing"
)

// With AVX-512, each kernel would otherwise meet only some of the lengths.
func TestEachKernelAlone(t *testing.T) {
	if !hasWideKernel {
		t.Skip("the other tests run the only kernel")
	}
	defer func(size int) { wideFrom = size }(wideFrom)
	for name, size := range map[string]int{"256": math.MaxInt, "512": 0} {
		wideFrom = size
		t.Run(name, TestEveryLengthAndAlignment)
	}
}

func TestTimingOfWideKernel(t *testing.T) {
	if !hasWideKernel {
		t.Skip("needs AVX-512")
	}
	defer func(size int) { wideFrom = size }(wideFrom)
	wideFrom = 0
	TestTiming(t)
}
