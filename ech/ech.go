// Package ech makes and loads the keys of Encrypted Client Hello, which hides the
// name that a client asks for (RFC 9849). The results go into a tls.Config:
//
//	server.EncryptedClientHelloKeys, err = ech.LoadKeys("ech.key")
//	client.EncryptedClientHelloConfigList, err = ech.LoadConfigList("ech.pem")
package ech

import (
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/hybridtls/hybridtls/internal/engine/sealed"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// hiddenLength is the length to which clients pad the name that they hide.
const hiddenLength = 64

// GenerateKey returns a new key, with the config that clients need for it.
//
// publicName is what they show in the place of the true name. The server needs a
// certificate for it, with which to tell a client that its config is out of date.
// hpke.MLKEM768X25519, or X-Wing, hides the name from a future quantum computer too.
// Browsers and OpenSSL know only hpke.DHKEM(ecdh.X25519()).
func GenerateKey(publicName string, kem hpke.KEM) (key tls.EncryptedClientHelloKey, err error) {
	if err := sealed.CheckPublicName(publicName); err != nil {
		return key, fmt.Errorf("ech: %w", err)
	}
	if !strings.Contains(publicName, ".") {
		return key, fmt.Errorf("ech: the public name %q has only one label, and crypto/tls's clients refuse that", publicName)
	}
	private, err := kem.GenerateKey()
	if err != nil {
		return key, err
	}
	var id [1]byte
	rand.Read(id[:])
	config := wire.ECHConfig{ID: id[0], KEM: kem.ID(), PublicKey: private.PublicKey().Bytes(), MaxNameLength: hiddenLength, PublicName: publicName}
	aeads := []hpke.AEAD{hpke.AES128GCM(), hpke.ChaCha20Poly1305()}
	if kem.ID() != hpke.DHKEM(ecdh.X25519()).ID() { // which is no stronger than AES-128
		aeads = append(aeads, hpke.AES256GCM())
	}
	for _, aead := range aeads {
		config.Suites = append(config.Suites, wire.HPKESuite{KDF: hpke.HKDFSHA256().ID(), AEAD: aead.ID()})
	}
	var b wire.Builder
	config.Append(&b)
	key.Config, key.SendAsRetry = b.Buf, true
	key.PrivateKey, err = private.Bytes()
	return key, err
}

// ConfigList returns what clients need for those of the keys that have SendAsRetry
// set. In base64 it is the "ech" value of an HTTPS record in the DNS.
func ConfigList(keys ...tls.EncryptedClientHelloKey) ([]byte, error) {
	list, err := sealed.RetryConfigs(keys)
	if list == nil {
		return nil, errors.New("ech: none of the keys has SendAsRetry set")
	}
	return list, err
}
