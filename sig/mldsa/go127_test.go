//go:build go1.27

package mldsa_test

import (
	std "crypto/mldsa"
	"crypto/tls"
	"net"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

func TestStandardKeys(t *testing.T) {
	for s, parameters := range map[sig.X509Scheme]std.Parameters{
		mldsa.MLDSA44(): std.MLDSA44(), mldsa.MLDSA65(): std.MLDSA65(), mldsa.MLDSA87(): std.MLDSA87(),
	} {
		theirs := Must(std.GenerateKey(parameters))
		message := []byte("a message")
		if signature, err := s.Sign(theirs, message); err != nil || s.Verify(theirs.Public(), message, signature) != nil {
			t.Errorf("%s cannot use crypto/mldsa's key: %v", s.Name(), err)
		}
		encoded := Must(s.MarshalPrivateKey(theirs))
		ours, err := s.ParsePrivateKey(encoded)
		if err != nil || !theirs.PublicKey().Equal(ours.Public()) {
			t.Fatalf("%s: the key changed on its way through PKCS #8: %v", s.Name(), err)
		}
		if _, err := ours.Sign(nil, message, &std.Options{Context: "context"}); err == nil {
			t.Errorf("%s ignores a context", s.Name())
		}
	}
}

func TestCryptoTLSUsesOurKeysAndPool(t *testing.T) {
	h := Must(pki.NewHierarchy(pki.HierarchyOptions{Scheme: mldsa.MLDSA65(), Intermediate: true}))
	near, far := net.Pipe()
	defer near.Close()
	done := make(chan error)
	go func() {
		err := tls.Server(far, &tls.Config{Certificates: []tls.Certificate{h.Server}, SessionTicketsDisabled: true,
			ClientCAs: h.Roots, ClientAuth: tls.RequireAndVerifyClientCert}).Handshake()
		far.Close()
		done <- err
	}()
	err := tls.Client(near, &tls.Config{Certificates: []tls.Certificate{h.Client}, RootCAs: h.Roots, ServerName: "localhost"}).Handshake()
	near.Close()
	if serverErr := <-done; err != nil || serverErr != nil {
		t.Fatalf("client: %v; server: %v", err, serverErr)
	}
}
