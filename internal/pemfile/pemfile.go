// Package pemfile reads small text files that hold one block of each kind.
package pemfile

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"os"

	"github.com/hybridtls/hybridtls/internal/safetext"
)

// Load gives decode the text of a file of at most limit bytes. Its errors begin with prefix, and name the file.
func Load[T any](prefix, name string, limit int, decode func(text []byte) (T, error)) (result T, err error) {
	file, err := os.Open(name)
	if err != nil {
		return result, fmt.Errorf("%s: %w", prefix, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err == nil && len(data) > limit {
		err = fmt.Errorf("it is over the limit of %d bytes", limit)
	}
	if err == nil {
		data, err = safetext.Decode(data)
	}
	if err == nil {
		result, err = decode(data)
	}
	if err != nil {
		return *new(T), fmt.Errorf("%s: %s: %w", prefix, name, err)
	}
	return result, nil
}

// OnlyBlock returns the content of the one block with that label.
func OnlyBlock(text []byte, label string) (content []byte, err error) {
	switch n := bytes.Count(text, []byte("-----BEGIN "+label+"-----")); {
	case n == 0:
		return nil, fmt.Errorf("it has no %s block", label)
	case n > 1:
		return nil, fmt.Errorf("it has %d %s blocks; give each a file of its own", n, label)
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == label {
			return block.Bytes, nil
		}
	}
	return nil, fmt.Errorf("its %s block is damaged", label)
}
