package ech

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/hpke"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/hybridtls/hybridtls/internal/engine/sealed"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	"github.com/hybridtls/hybridtls/internal/pemfile"
)

// A key's file has these two blocks, as OpenSSL's does. A client's has only the second.
const (
	keyLabel    = "PRIVATE KEY"
	configLabel = "ECHCONFIG"

	otherConfigLabel = "ECH CONFIGS" // as sing-box writes it
)

const maxFileSize = 256 << 10

// pkcs8 is as much of RFC 5958's structure as an X-Wing key needs.
type pkcs8 struct {
	Version    int
	Algorithm  pkix.AlgorithmIdentifier
	PrivateKey []byte
}

var oidXWing = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 62253, 25722}

// EncodeConfigList returns an ECHConfigList in PEM, for clients.
func EncodeConfigList(list []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: configLabel, Bytes: list})
}

// EncodeKey returns a key and its config in PEM, unencrypted. The KEM must be X-Wing or one of the curves.
func EncodeKey(key tls.EncryptedClientHelloKey) ([]byte, error) {
	key.SendAsRetry = true
	if err := sealed.CheckKeys([]tls.EncryptedClientHelloKey{key}); err != nil {
		return nil, err
	}
	configs, _ := wire.ParseECHConfigs(key.Config)
	if len(configs) != 1 {
		return nil, errors.New("ech: the key does not have one config of a known version")
	}
	der, err := marshalKey(configs[0].KEM, key.PrivateKey)
	if err != nil {
		return nil, err
	}
	list, err := ConfigList(key)
	return append(pem.EncodeToMemory(&pem.Block{Type: keyLabel, Bytes: der}), EncodeConfigList(list)...), err
}

func marshalKey(kem uint16, raw []byte) ([]byte, error) {
	if kem == hpke.MLKEM768X25519().ID() {
		return asn1.Marshal(pkcs8{Algorithm: pkix.AlgorithmIdentifier{Algorithm: oidXWing}, PrivateKey: raw})
	}
	for _, curve := range []ecdh.Curve{ecdh.X25519(), ecdh.P256(), ecdh.P384(), ecdh.P521()} {
		if kem == hpke.DHKEM(curve).ID() {
			key, err := curve.NewPrivateKey(raw)
			if err != nil {
				return nil, err
			}
			return x509.MarshalPKCS8PrivateKey(key)
		}
	}
	name, _ := sealed.DescribeKEM(kem)
	return nil, fmt.Errorf("ech: there is no file format for keys of %s", name)
}

// parseKey returns a private key in HPKE's form.
func parseKey(der []byte) ([]byte, error) {
	var outer pkcs8
	if _, err := asn1.Unmarshal(der, &outer); err == nil && outer.Algorithm.Algorithm.Equal(oidXWing) {
		return outer.PrivateKey, nil
	}
	switch key, _ := x509.ParsePKCS8PrivateKey(der); key := key.(type) {
	case *ecdh.PrivateKey:
		return key.Bytes(), nil
	case *ecdsa.PrivateKey:
		return key.Bytes()
	}
	return nil, errors.New("the private key is damaged, or is neither X-Wing's nor a curve's")
}

// LoadKeys reads files that [EncodeKey] or "openssl ech" has written, or several such joined. Each key has
// SendAsRetry set. Clear that on a key which is being retired.
func LoadKeys(files ...string) (keys []tls.EncryptedClientHelloKey, err error) {
	for _, name := range files {
		more, err := pemfile.Load("ech", name, maxFileSize, decodeKeys)
		if err != nil {
			return nil, err
		}
		keys = append(keys, more...)
	}
	return keys, nil
}

// decodeKeys pairs each private key with each config that is for it.
func decodeKeys(text []byte) (keys []tls.EncryptedClientHelloKey, err error) {
	privates, err := blocksOf(text, keyLabel)
	if err != nil {
		return nil, err
	}
	configs, err := configsOf(text)
	if err != nil {
		return nil, err
	}
	for _, der := range privates {
		private, err := parseKey(der)
		if err != nil {
			return nil, err
		}
		before := len(keys)
		for _, config := range configs {
			key := []tls.EncryptedClientHelloKey{{Config: config.Raw, PrivateKey: private, SendAsRetry: true}}
			if sealed.CheckKeys(key) == nil {
				keys = append(keys, key...)
			}
		}
		if len(keys) == before {
			return nil, errors.New("the private key matches none of the configs")
		}
	}
	return keys, nil
}

// blocksOf returns the content of each block that has one of the labels.
func blocksOf(text []byte, labels ...string) (contents [][]byte, err error) {
	const most = 16
	blocks, err := pemfile.Blocks(text)
	for _, block := range blocks {
		if slices.Contains(labels, block.Type) {
			contents = append(contents, block.Bytes)
		}
	}
	switch {
	case err == nil && contents == nil:
		err = fmt.Errorf("it has no %s block", labels[0])
	case err == nil && len(contents) > most:
		err = fmt.Errorf("it has %d %s blocks, over the limit of %d", len(contents), labels[0], most)
	}
	return contents, err
}

func configsOf(text []byte) (all []wire.ECHConfig, err error) {
	lists, err := blocksOf(text, configLabel, otherConfigLabel)
	if err != nil {
		return nil, err
	}
	for _, list := range lists {
		configs, err := wire.ParseECHConfigList(list)
		if all = append(all, configs...); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// LoadConfigList reads an ECHConfigList in PEM, in binary, or in base64 as the DNS has it.
// It fails unless a client could use one of the configs.
func LoadConfigList(file string) ([]byte, error) {
	return pemfile.Load("ech", file, maxFileSize, decodeConfigList)
}

func decodeConfigList(text []byte) (list []byte, err error) {
	switch {
	case len(text) > 2 && int(binary.BigEndian.Uint16(text)) == len(text)-2 && !utf8.Valid(text):
		list = text
	case bytes.Contains(text, []byte("-----BEGIN")):
		lists, err := blocksOf(text, configLabel, otherConfigLabel)
		if err != nil {
			return nil, err
		}
		var joined []byte
		for _, one := range lists {
			if _, err := wire.ParseECHConfigList(one); err != nil {
				return nil, err
			}
			joined = append(joined, one[2:]...)
		}
		var b wire.Builder
		if b.Bytes(2, joined); b.Err != nil {
			return nil, b.Err
		}
		list = b.Buf
	default:
		if list, err = base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(slices.Concat(bytes.Fields(text)...), "=")); err != nil {
			return nil, errors.New("it is neither PEM, base64 nor a list of configs in binary")
		}
	}
	_, err = sealed.Choose(list)
	return list, err
}
