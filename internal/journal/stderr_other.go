//go:build !unix

package journal

import (
	"io"
	"os"
)

func stderr() (io.Writer, error) { return os.Stderr, nil }
