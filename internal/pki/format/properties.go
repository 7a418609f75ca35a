package format

import (
	"errors"

	"github.com/hybridtls/hybridtls/internal/pki/anchor"
)

// Properties returns those that the file has for its chain, or nil. The draft's form has one chain to a file.
func (f *File) Properties() (p *anchor.Properties, err error) {
	for _, b := range f.blocks() {
		if b.label != anchor.Label {
			continue
		}
		if p != nil {
			return nil, Within(f.Name, errors.New("it holds several paths, each with its properties; give each a file of its own"))
		}
		if p, err = anchor.ParseProperties(b.der); err != nil {
			return nil, Within(f.Name, err)
		}
	}
	return p, nil
}
