// Package pemfile is the one reader of PEM.
package pemfile

import (
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"slices"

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
	blocks, err := Blocks(text)
	if err != nil {
		return nil, err
	}
	switch blocks = slices.DeleteFunc(blocks, func(b *pem.Block) bool { return b.Type != label }); len(blocks) {
	case 0:
		return nil, fmt.Errorf("it has no %s block", label)
	case 1:
		return blocks[0].Bytes, nil
	}
	return nil, fmt.Errorf("it has %d %s blocks; give each a file of its own", len(blocks), label)
}
