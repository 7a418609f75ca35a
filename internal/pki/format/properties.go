package format

import (
	"crypto/tls"
	"errors"

	"github.com/hybridtls/hybridtls/internal/pki/anchor"
)

// AttachProperties gives a chain from this file the trust anchor that the file has for it, if any.
func (f *File) AttachProperties(pair *tls.Certificate) error {
	found := false
	for _, b := range f.blocks() {
		if b.label != anchor.Label {
			continue
		}
		p, err := anchor.ParseProperties(b.der)
		if found {
			err = errors.New("it holds several paths, each with its properties; give each a file of its own")
		}
		if found = true; err != nil {
			return Within(f.Name, err)
		}
		anchor.Attach(pair, p)
	}
	return nil
}
