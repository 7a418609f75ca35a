package testpki

import (
	"crypto/ecdh"
	"crypto/rand"
	"crypto/tls"

	"github.com/hybridtls/hybridtls/internal/wire"
)

// UseECH makes client encrypt its hello, and returns the keys for the server.
func UseECH(client *tls.Config) []tls.EncryptedClientHelloKey {
	key := must(ecdh.X25519().GenerateKey(rand.Reader))
	var b, list wire.Builder
	config := b.OpenExtension(0xFE0D)
	b.Uint8(1)
	b.Uint16(0x0020) // DHKEM(X25519, HKDF-SHA256)
	b.Bytes(2, key.PublicKey().Bytes())
	b.Bytes(2, []byte{0, 1, 0, 1}) // HKDF-SHA256, AES-128-GCM
	b.Uint8(32)
	b.String(1, "public.example")
	b.Bytes(2, nil)
	b.Close(config)
	list.Bytes(2, b.Buf)
	client.EncryptedClientHelloConfigList = list.Buf
	return []tls.EncryptedClientHelloKey{{Config: b.Buf, PrivateKey: key.Bytes()}}
}
