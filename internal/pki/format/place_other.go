//go:build !unix && !windows

package format

import (
	"os"
)

// identify has only the name to tell a file from its copy.
func identify(f *os.File) (string, error) { return f.Name(), nil }
