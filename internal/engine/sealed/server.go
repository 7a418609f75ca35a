package sealed

import (
	"bytes"
	"crypto/hpke"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/hybridtls/hybridtls/internal/engine/alert"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/sidecar"
)

// A key is a tls.EncryptedClientHelloKey that has been parsed. It never changes.
type key struct {
	source  tls.EncryptedClientHelloKey // a copy
	config  wire.ECHConfig
	private hpke.PrivateKey // nil if the config is of another version
	foreign bool            // the config has another key's public half
}

// Parsing a private key costs as much as using it, so that is done once.
var keys sidecar.Map[tls.EncryptedClientHelloKey, atomic.Pointer[key]]

func load(source *tls.EncryptedClientHelloKey) (*key, error) {
	slot := keys.Of(source)
	k := slot.Load()
	if k != nil && bytes.Equal(k.source.Config, source.Config) && subtle.ConstantTimeCompare(k.source.PrivateKey, source.PrivateKey) == 1 {
		return k, nil
	}
	k = &key{source: tls.EncryptedClientHelloKey{Config: bytes.Clone(source.Config), PrivateKey: bytes.Clone(source.PrivateKey)}}
	if err := k.parse(); err != nil {
		return nil, fmt.Errorf("tls: invalid EncryptedClientHelloKey: %w", err)
	}
	slot.Store(k)
	return k, nil
}

func (k *key) parse() error {
	configs, err := wire.ParseECHConfigs(k.source.Config)
	switch {
	case err != nil || len(k.source.Config) == 0:
		return errors.New("its Config is not an ECHConfig")
	case len(configs) == 0:
		return nil
	}
	k.config = configs[0]
	kem, err := hpke.NewKEM(k.config.KEM)
	if err != nil {
		return err
	}
	if k.private, err = kem.NewPrivateKey(k.source.PrivateKey); err != nil {
		return err
	}
	k.foreign = !bytes.Equal(k.private.PublicKey().Bytes(), k.config.PublicKey)
	return nil
}

// CheckKeys fails if one of the keys could never decrypt a hello.
func CheckKeys(list []tls.EncryptedClientHelloKey) error {
	for i := range list {
		k, err := load(&list[i])
		if err != nil {
			return err
		}
		if k.foreign {
			return fmt.Errorf("tls: the private key of EncryptedClientHelloKeys[%d] does not match its config", i)
		}
	}
	return nil
}

// RetryConfigs returns the ECHConfigList for a client whose hello we could not decrypt, or nil.
func RetryConfigs(list []tls.EncryptedClientHelloKey) ([]byte, error) {
	var configs []byte
	for _, k := range list {
		if k.SendAsRetry {
			configs = append(configs, k.Config...)
		}
	}
	if configs == nil {
		return nil, nil
	}
	var b wire.Builder
	b.Bytes(2, configs)
	return b.Buf, b.Err
}

// A Receiver decrypts the one or two hellos of a connection.
type Receiver struct {
	KEM uint16

	context  *hpke.Recipient
	suite    wire.HPKESuite
	configID uint8
}

// Open decrypts a first hello, which outer has been parsed from (Section 7.1). If no
// key fits, it returns nothing and no error, and the handshake goes on with the outer hello.
func Open(list []tls.EncryptedClientHelloKey, m wire.Message, outer *wire.ClientHello) (*Receiver, wire.Message, error) {
	var extension wire.OuterECH
	if err := extension.Parse(outer.ECH); err != nil {
		return nil, nil, err
	}
	kdf, aead, unknown := algorithms(extension.Suite)
	for i := range list {
		k, err := load(&list[i])
		if err != nil {
			return nil, nil, err
		}
		if unknown != nil || k.private == nil || k.config.ID != extension.ConfigID || !slices.Contains(k.config.Suites, extension.Suite) {
			continue
		}
		context, err := hpke.NewRecipient(extension.Enc, k.private, kdf, aead, info(k.source.Config))
		if err != nil {
			continue
		}
		if encoded, err := context.Open(m.Without(extension.Payload).Body(), extension.Payload); err == nil {
			inner, err := wire.DecodeInner(encoded, outer)
			return &Receiver{k.config.KEM, context, extension.Suite, extension.ConfigID}, inner, err
		}
	}
	return nil, nil, nil
}

// OpenSecond decrypts the hello that answers a retry (Section 7.1.1).
func (r *Receiver) OpenSecond(m wire.Message, outer *wire.ClientHello) (wire.Message, error) {
	if outer.ECH == nil {
		return nil, alert.Errorf(alert.MissingExtension, "second ClientHello has no encrypted_client_hello")
	}
	var extension wire.OuterECH
	if err := extension.Parse(outer.ECH); err != nil {
		return nil, err
	}
	if extension.Suite != r.suite || extension.ConfigID != r.configID || len(extension.Enc) > 0 {
		return nil, alert.Errorf(alert.IllegalParameter, "second ClientHello is encrypted to another key than the first")
	}
	encoded, err := r.context.Open(m.Without(extension.Payload).Body(), extension.Payload)
	if err != nil {
		return nil, alert.Errorf(alert.DecryptError, "second ClientHello cannot be decrypted")
	}
	return wire.DecodeInner(encoded, outer)
}
