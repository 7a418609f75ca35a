// Package must has the set-up and the assertions that the tests of many packages share. They import it with a dot.
package must

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"net"
	"os"
	"path/filepath"
	"testing"
)

// Must returns value, and panics if there is an error.
func Must[T any](value T, err error) T {
	Succeed(err)
	return value
}

// Succeed panics if there is an error.
func Succeed(err error) {
	if err != nil {
		panic(err)
	}
}

// ErrorOf drops the first result of a call.
func ErrorOf[T any](_ T, err error) error { return err }

// Unhex decodes a literal.
func Unhex(s string) []byte { return Must(hex.DecodeString(s)) }

// RandomBytes returns fresh ones.
func RandomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

// Flipped returns a copy of b that differs in one bit.
func Flipped(b []byte, bit int) []byte {
	b = bytes.Clone(b)
	b[bit/8] ^= 1 << (bit % 8)
	return b
}

// PutFile writes a private file, and returns its name.
func PutFile[T string | []byte](name string, content T) string {
	Succeed(os.WriteFile(name, []byte(content), 0o600))
	return name
}

// TempFile is [PutFile] in a folder of its own.
func TempFile[T string | []byte](t testing.TB, name string, content T) string {
	return PutFile(filepath.Join(t.TempDir(), name), content)
}

// Loopback listens on a free port until the test ends.
func Loopback(t testing.TB) *net.TCPListener {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	return listener.(*net.TCPListener)
}

// AcceptAll hands each connection to handle and then closes it, until the test ends. It returns the listener's address.
func AcceptAll(t testing.TB, listener net.Listener, handle func(net.Conn)) string {
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}
