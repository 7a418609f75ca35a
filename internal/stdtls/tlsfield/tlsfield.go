// Package tlsfield fills the four private fields without which crypto/tls's
// public types would misbehave in the hands of a callback: the config and the context of a
// ClientHelloInfo, the context of a CertificateRequestInfo, and a ConnectionState's exporter.
//
// Each is found by its exact type, so a write is always type-safe, and [Check]
// fails if a Go release has no such field or more than one. The project writes to
// no other package's private fields but these. Package httpext reads three more,
// which its comment lists.
package tlsfield

import (
	"context"
	"crypto/tls"
	"fmt"
	"reflect"
	"runtime"
	"unsafe"
)

// An Exporter is what ConnectionState.ExportKeyingMaterial calls.
type Exporter = func(label string, context []byte, length int) ([]byte, error)

// The fields.
var (
	HelloConfig    = find[tls.ClientHelloInfo, *tls.Config]()
	HelloContext   = find[tls.ClientHelloInfo, context.Context]()
	RequestContext = find[tls.CertificateRequestInfo, context.Context]()
	StateExporter  = find[tls.ConnectionState, Exporter]()
)

// Check reports whether this Go release has all the fields.
func Check() error {
	if !HelloConfig.found || !HelloContext.found || !RequestContext.found || !StateExporter.found {
		return fmt.Errorf("tls: this version of hybridtls does not know the crypto/tls of %s; upgrade hybridtls", runtime.Version())
	}
	return nil
}

// A Field is the one field of type F in the struct S.
type Field[S, F any] struct {
	offset uintptr
	found  bool
}

func find[S, F any]() (f Field[S, F]) {
	count := 0
	for field := range reflect.TypeFor[S]().Fields() {
		if field.Type == reflect.TypeFor[F]() {
			f.offset = field.Offset
			count++
		}
	}
	f.found = count == 1
	return f
}

// Get returns the field of s.
func (f Field[S, F]) Get(s *S) (value F) {
	if f.found {
		value = *(*F)(unsafe.Add(unsafe.Pointer(s), f.offset))
	}
	return value
}

// Set sets the field of s.
func (f Field[S, F]) Set(s *S, value F) {
	if f.found {
		*(*F)(unsafe.Add(unsafe.Pointer(s), f.offset)) = value
	}
}
