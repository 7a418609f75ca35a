//go:build !unix

package outfile

import (
	"io/fs"
	"os"
)

var endingSignals = []os.Signal{os.Interrupt}

const noFollow = 0

// A new file takes its rights from its folder here, and a folder has no lock.

func chownLike(*os.File, fs.FileInfo) error { return nil }

func lockFolder(string) (unlock func()) { return func() {} }
