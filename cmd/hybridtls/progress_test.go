package main

import (
	"os"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

// The null device is a character device, as a terminal is.
func TestNullDeviceIsNoTerminal(t *testing.T) {
	null := Must(os.OpenFile(os.DevNull, os.O_WRONLY, 0))
	defer null.Close()
	if isTerminal(null) {
		t.Errorf("%s passes for a terminal", os.DevNull)
	}
}

func TestProgressBarStaysOutOfLogs(t *testing.T) {
	var log strings.Builder
	bar := newProgressBar(&log, "hosts", 2, 0)
	bar.RenderBlank()
	bar.Set(1)
	bar.Clear()
	if log.Len() > 0 {
		t.Errorf("the bar wrote %q to what is not a terminal", log.String())
	}
}
