package format

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/hybridtls/hybridtls/internal/safetext"
)

// ReadPassword returns the first line of a file, as the password of an encrypted key.
func ReadPassword(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("pki: %w", err)
	}
	defer f.Close()
	const limit = 4096
	data, err := io.ReadAll(io.LimitReader(f, limit))
	if err != nil {
		return nil, fmt.Errorf("pki: %w", err)
	}
	text, err := safetext.Decode(data)
	if err != nil {
		return nil, Within(name, err)
	}
	line, _, ended := bytes.Cut(text, []byte("\n"))
	line = bytes.TrimSuffix(line, []byte("\r"))
	if len(line) == 0 || len(data) == limit && !ended {
		return nil, fmt.Errorf("pki: %s: the first line must be a password of 1 to %d bytes", name, limit-1)
	}
	return line, nil
}
