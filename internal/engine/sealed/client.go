// Package sealed encrypts and decrypts the inner hello of Encrypted Client Hello, RFC 9849.
package sealed

import (
	"crypto/hpke"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/engine/wire"
)

// A Target is the config to which a client encrypts. It never changes.
type Target struct {
	wire.ECHConfig
	key  hpke.PublicKey
	kdf  hpke.KDF
	aead hpke.AEAD
}

// Choose returns the first config of an ECHConfigList that we can use (Section 6.1).
func Choose(list []byte) (*Target, error) {
	configs, err := wire.ParseECHConfigList(list)
	if err != nil {
		return nil, err
	}
	why := errors.New("none is of a known version")
	for _, config := range configs {
		var t *Target
		if t, why = newTarget(config); why == nil {
			return t, nil
		}
	}
	return nil, fmt.Errorf("tls: EncryptedClientHelloConfigList contains no valid configs: %w", why)
}

func newTarget(config wire.ECHConfig) (*Target, error) {
	if err := CheckPublicName(config.PublicName); err != nil {
		return nil, err
	}
	for t := range config.Extensions.All() {
		if t&0x8000 != 0 { // Section 4.2
			return nil, fmt.Errorf("the mandatory extension %#04x is unknown", uint16(t))
		}
	}
	kem, err := hpke.NewKEM(config.KEM)
	if err != nil {
		return nil, err
	}
	t := &Target{ECHConfig: config}
	if t.key, err = kem.NewPublicKey(config.PublicKey); err != nil {
		return nil, err
	}
	for _, suite := range config.Suites {
		if t.kdf, t.aead, err = algorithms(suite); err == nil {
			return t, nil
		}
	}
	return nil, err
}

func algorithms(suite wire.HPKESuite) (hpke.KDF, hpke.AEAD, error) {
	kdf, err := hpke.NewKDF(suite.KDF)
	if err != nil {
		return nil, nil, err
	}
	if suite.AEAD == hpke.ExportOnly().ID() {
		return nil, nil, errors.New("the AEAD cannot encrypt")
	}
	aead, err := hpke.NewAEAD(suite.AEAD)
	return kdf, aead, err
}

// CheckPublicName wants a host name that nobody could take for an IPv4 address (Section 6.1.7).
func CheckPublicName(name string) error {
	const digits = "0123456789"
	only := func(text, allowed string) bool { return strings.Trim(text, allowed) == "" }
	labels := strings.Split(name, ".")
	invalid := slices.ContainsFunc(labels, func(label string) bool {
		return label == "" || len(label) > 63 || strings.Trim(label, "-") != label ||
			!only(label, digits+"-abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")
	})
	last := strings.ToLower(labels[len(labels)-1])
	hex, isHex := strings.CutPrefix(last, "0x")
	if invalid || len(name) > 253 || only(last, digits) || isHex && only(hex, digits+"abcdef") {
		return fmt.Errorf("the public name %q is not a host name", name)
	}
	return nil
}

func info(config []byte) []byte { return slices.Concat([]byte("tls ech\x00"), config) }

// A Sender encrypts the one or two hellos of a connection.
type Sender struct {
	*Target
	context *hpke.Sender
	enc     []byte // until it has been sent
}

// NewSender makes the connection's own key.
func (t *Target) NewSender() (*Sender, error) {
	enc, context, err := hpke.NewSender(t.key, t.kdf, t.aead, info(t.Raw))
	return &Sender{t, context, enc}, err
}

// tagSize is what each of HPKE's AEADs adds.
const tagSize = 16

// Prepare gives outer an extension whose payload is zeros. The result is to be
// called with outer once that is complete and written, and fills the payload in.
func (s *Sender) Prepare(outer *wire.ClientHello, inner wire.Message) (seal func(wire.Message) error, err error) {
	var hidden wire.ClientHello
	if err := hidden.Parse(inner); err != nil {
		return nil, err
	}
	plain := s.pad(wire.EncodeInner(inner), &hidden)
	extension := wire.OuterECH{
		Suite: wire.HPKESuite{KDF: s.kdf.ID(), AEAD: s.aead.ID()}, ConfigID: s.ID,
		Enc: s.enc, Payload: make([]byte, len(plain)+tagSize),
	}
	s.enc = nil
	outer.ECH, err = extension.Bytes()
	return func(m wire.Message) error {
		var written wire.ClientHello
		if err := written.Parse(m); err != nil {
			return err
		}
		payload, err := s.context.Seal(m.Body(), plain) // Section 5.2
		copy(written.ECH[len(written.ECH)-len(payload):], payload)
		copy(outer.ECH, written.ECH)
		return err
	}, err
}

// RoomForRoots returns how much of an inner hello we give to so many bytes of announced CAs and trust anchor IDs.
// It has few values, since a client may have other roots for each site.
func RoomForRoots(size int) int {
	const step = 4 << 10
	switch {
	case size <= 256:
		return 256
	case size <= 1024:
		return 1024
	}
	return (size + step - 1) / step * step
}

// pad hides the length of the server's name and of what we say about our roots, and rounds the whole up (Section 6.1.3).
func (t *Target) pad(encoded []byte, inner *wire.ClientHello) []byte {
	const extensionHeader, nameOverhead, block = 4, 9, 32
	roots := 0
	for kind, data := range inner.Extensions.All() {
		if kind == wire.ExtAuthorities || kind == wire.ExtHeldCertificates || kind == wire.ExtTrustAnchors {
			roots += extensionHeader + len(data)
		}
	}
	size := len(encoded) + RoomForRoots(roots) - roots + max(0, int(t.MaxNameLength)-len(inner.ServerName))
	if len(inner.ServerName) == 0 {
		size += nameOverhead
	}
	size = (size + block - 1) / block * block
	return append(encoded, make([]byte, size-len(encoded))...)
}

// kems has a row for each KEM of crypto/hpke.
var kems = map[uint16]struct {
	name        string
	postQuantum bool
}{
	0x0010: {"P-256", false},
	0x0011: {"P-384", false},
	0x0012: {"P-521", false},
	0x0020: {"x25519", false},
	0x0041: {"MLKEM768", true},
	0x0042: {"MLKEM1024", true},
	0x0050: {"MLKEM768-P256", true},
	0x0051: {"MLKEM1024-P384", true},
	0x647a: {"X-Wing", true},
}

// DescribeKEM returns the name of one of HPKE's KEMs, and whether it is known to be post-quantum.
func DescribeKEM(id uint16) (name string, postQuantum bool) {
	if kem, ok := kems[id]; ok {
		return kem.name, kem.postQuantum
	}
	return fmt.Sprintf("0x%04X", id), false
}
