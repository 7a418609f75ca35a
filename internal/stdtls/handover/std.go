package handover

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"os"
	"sync"

	"github.com/hybridtls/hybridtls/internal/engine/record"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/stdtls/stock"
	"github.com/hybridtls/hybridtls/kex"
)

var stdHellos sync.Map // the value of GODEBUG to *wire.ClientHello

// std returns a hello in which crypto/tls offers all that it can. That depends
// on the Go release, on go.mod and on GODEBUG, so it is asked and not assumed.
func std() *wire.ClientHello {
	godebug := os.Getenv("GODEBUG")
	if hello, ok := stdHellos.Load(godebug); ok {
		return hello.(*wire.ClientHello)
	}
	config := &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS13}
	for _, group := range kex.All() {
		config.CurvePreferences = append(config.CurvePreferences, group.ID)
	}
	var sink helloSink
	stock.Conn(&sink, config, true).Handshake() // fails at its first write
	hello := new(wire.ClientHello)
	if len(sink.record) > record.HeaderSize+wire.HeaderSize {
		hello.Parse(sink.record[record.HeaderSize:]) // if it fails, crypto/tls is taken to have nothing
	}
	stdHellos.Store(godebug, hello)
	return hello
}

type helloSink struct {
	net.Conn
	record []byte
}

func (s *helloSink) Write(b []byte) (int, error) {
	if s.record == nil {
		s.record = append(s.record, b...)
	}
	return 0, io.ErrClosedPipe
}

// HasGroup reports whether crypto/tls has the group in this program.
func HasGroup(id tls.CurveID) bool { return std().Groups.Has(uint16(id)) }

// HasScheme reports whether crypto/tls has the signature scheme in this program.
func HasScheme(code tls.SignatureScheme) bool {
	return std().Schemes.Has(uint16(code)) || std().CertSchemes.Has(uint16(code))
}

// hasKey reports whether crypto/tls knows the type of key.
func hasKey(key crypto.PublicKey) bool {
	switch key.(type) {
	case *ecdsa.PublicKey, *rsa.PublicKey, ed25519.PublicKey:
		return true
	}
	if scheme := certpath.Builtin().SchemeOf(key); scheme != nil { // a patched crypto/x509 has more than crypto/tls
		return HasScheme(scheme.CodePoint())
	}
	_, err := x509.MarshalPKIXPublicKey(key)
	return err == nil
}
