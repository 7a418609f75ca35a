package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/hybridtls/hybridtls/sig"
)

// isTerminal reports whether a reader or a writer is one.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// newProgressBar returns a bar that counts up to total. It draws nothing unless
// w is a terminal. Clear it before printing anything else.
func newProgressBar(w io.Writer, what string, total int, throttle time.Duration) *progressbar.ProgressBar {
	return progressbar.NewOptions(total,
		progressbar.OptionSetWriter(w),
		progressbar.OptionSetVisibility(isTerminal(w)),
		progressbar.OptionSetDescription(what),
		progressbar.OptionSetWidth(30),
		progressbar.OptionShowCount(),
		progressbar.OptionSetPredictTime(false), // some steps take far longer than others
		progressbar.OptionSetElapsedTime(true),
		progressbar.OptionThrottle(throttle),
		progressbar.OptionClearOnFinish(),
	)
}

// longKey is the number of steps from which making a key takes seconds.
const longKey = 1 << 14

// showingProgress returns scheme with a GenerateKey that draws a bar on a terminal.
// Anywhere else, a long one writes a line for each tenth of its work.
func showingProgress(w io.Writer, scheme sig.Scheme) sig.Scheme {
	what := "making a key of " + scheme.Name()
	var bar *progressbar.ProgressBar
	tenths := 0
	return sig.WithProgress(scheme, func(done, total int) {
		if bar == nil {
			bar, tenths = newProgressBar(w, what, total, 100*time.Millisecond), -1
		}
		bar.Set(done)
		if now := 10 * done / total; now > tenths && total >= longKey && !isTerminal(w) {
			tenths = now
			fmt.Fprintf(w, "%s: %d%%\n", what, 10*tenths)
		}
		if done == total {
			bar = nil // a hierarchy may have a second key
		}
	})
}
