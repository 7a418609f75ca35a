package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// peakVariable names a file in which the command leaves Linux's account of its
// memory. The figure that a parent gets from wait4 includes the parent's own.
const peakVariable = "HYBRIDTLS_TEST_PEAK"

// strace counts the calls of the first thread, and only init is sure to run on that.
func init() { runtime.LockOSThread() }

func mainWithPeak() {
	name := os.Getenv(peakVariable)
	if name == "" {
		main()
	}
	status := run(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	account, _ := os.ReadFile("/proc/self/status")
	os.WriteFile(name, account, 0o600)
	os.Exit(status)
}

// readPeak returns the largest resident size in MB, or 0 on other systems.
func readPeak(name string) float64 {
	_, rest, _ := strings.Cut(string(Must(os.ReadFile(name))), "VmHWM:")
	var kib float64
	fmt.Sscan(rest, &kib)
	return kib * 1024 / 1e6
}
