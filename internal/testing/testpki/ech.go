package testpki

import (
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/tls"

	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/testing/must"
)

// PublicName is that of the configs from [UseECH].
const PublicName = "public.example"

// UseECH makes client encrypt its hello with X25519, and returns the keys for the server.
func UseECH(client *tls.Config) []tls.EncryptedClientHelloKey {
	return UseECHWith(client, hpke.DHKEM(ecdh.X25519()))
}

// UseECHWith is [UseECH] for any KEM.
func UseECHWith(client *tls.Config, kem hpke.KEM) []tls.EncryptedClientHelloKey {
	key := must.Must(kem.GenerateKey())
	config := wire.ECHConfig{
		ID: 1, KEM: kem.ID(), PublicKey: key.PublicKey().Bytes(), MaxNameLength: 64, PublicName: PublicName,
		Suites: []wire.HPKESuite{{KDF: hpke.HKDFSHA256().ID(), AEAD: hpke.AES128GCM().ID()}},
	}
	var b, list wire.Builder
	config.Append(&b)
	list.Bytes(2, b.Buf)
	client.EncryptedClientHelloConfigList = list.Buf
	return []tls.EncryptedClientHelloKey{{Config: b.Buf, PrivateKey: must.Must(key.Bytes()), SendAsRetry: true}}
}
