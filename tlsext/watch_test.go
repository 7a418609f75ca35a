package tlsext_test

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"io"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/tlsext"
)

func TestWatcherOnALiveListener(t *testing.T) {
	dir, set := t.TempDir(), pki.Builtin()
	write := func(name string, content []byte) {
		PutFile(filepath.Join(dir, name), content)
	}
	install := func(h *pki.Hierarchy, revoked ...*x509.Certificate) {
		for name, pair := range map[string]tls.Certificate{"server": h.Server, "client": h.Client} {
			write(name, append(pki.EncodeCertificates(pair.Certificate...), Must(set.EncodePrivateKey(pair.PrivateKey.(crypto.Signer), nil))...))
		}
		write("trust", slices.Concat(h.Root.Leaf.Raw, Must(set.UpdateCRL(nil, &h.Root, pki.CRLUpdate{Revoke: revoked})).Raw))
	}
	watch := func(name string) *pki.Watcher {
		return Must(pki.Watch(t.Context(), pki.WatchOptions{Cert: filepath.Join(dir, name), Roots: []string{filepath.Join(dir, "trust")}}))
	}
	first, second := Must(pki.NewHierarchy(pki.HierarchyOptions{})), Must(pki.NewHierarchy(pki.HierarchyOptions{}))
	install(first)
	server, client := watch("server"), watch("client")
	listener := Must(tlsext.Listen("tcp", "127.0.0.1:0", server.ServerConfig(nil)))
	defer listener.Close()
	template := &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	try := func(config *tls.Config) (resumed bool, clientErr, serverErr error) {
		done := make(chan error)
		go func() {
			conn := Must(listener.Accept())
			_, err := conn.Write([]byte("hello"))
			conn.Close()
			done <- err
		}()
		conn, clientErr := tlsext.Dial("tcp", listener.Addr().String(), config)
		if clientErr == nil {
			_, clientErr = io.ReadAll(conn)
			resumed = conn.ConnectionState().DidResume
			conn.Close()
		}
		return resumed, clientErr, <-done
	}
	for _, want := range []bool{false, true} {
		if resumed, clientErr, serverErr := try(client.ClientConfig(template)); resumed != want || clientErr != nil || serverErr != nil {
			t.Fatal(resumed, clientErr, serverErr)
		}
	}
	if _, _, err := try(&tls.Config{RootCAs: first.Roots}); err == nil {
		t.Error("a client without a certificate got in")
	}

	install(first, first.Client.Leaf)
	WantEqual(t, "the reload's error", server.Reload(), nil)
	_, _, err := try(client.ClientConfig(template))
	WantError(t, err, "was revoked")

	older := client.ClientConfig(nil)
	install(first, first.Server.Leaf)
	WantEqual(t, "the reload's error", client.Reload(), nil)
	_, err, _ = try(older)
	WantError(t, err, "was revoked")

	install(second)
	WantEqual(t, "the reloads' errors", [2]error{server.Reload(), client.Reload()}, [2]error{})
	if _, clientErr, serverErr := try(client.ClientConfig(template)); clientErr != nil || serverErr != nil {
		t.Error(clientErr, serverErr)
	}
}
