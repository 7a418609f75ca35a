package wire

import (
	"errors"

	"golang.org/x/crypto/cryptobyte"
)

// An HPKESuite is a KDF and an AEAD, by their numbers in RFC 9180.
type HPKESuite struct{ KDF, AEAD uint16 }

func (s *HPKESuite) read(from *cryptobyte.String) bool {
	return from.ReadUint16(&s.KDF) && from.ReadUint16(&s.AEAD)
}

func (s HPKESuite) write(b *Builder) {
	b.Uint16(s.KDF)
	b.Uint16(s.AEAD)
}

// An ECHConfig is what a server publishes so that clients can encrypt their hellos (RFC 9849, Section 4).
type ECHConfig struct {
	ID            uint8
	KEM           uint16
	PublicKey     []byte
	Suites        []HPKESuite
	MaxNameLength uint8
	PublicName    string
	Extensions    Extensions

	Raw []byte // set by parsing, and passed over by Append
}

// Append writes c.
func (c *ECHConfig) Append(b *Builder) {
	config := b.OpenExtension(ExtECH) // a version and a length have the same form
	b.Uint8(c.ID)
	b.Uint16(c.KEM)
	b.Bytes(2, c.PublicKey)
	suites := b.Open(2)
	for _, suite := range c.Suites {
		suite.write(b)
	}
	b.Close(suites)
	b.Uint8(c.MaxNameLength)
	b.String(1, c.PublicName)
	b.Bytes(2, c.Extensions)
	b.Close(config)
}

var errMalformedConfigs = errors.New("tls: malformed ECHConfigList")

// ParseECHConfigList returns the configs of a list, without those of other versions.
func ParseECHConfigList(list []byte) ([]ECHConfig, error) {
	s := cryptobyte.String(list)
	var configs []byte
	if !readFilled(&s, 2, &configs) || !s.Empty() {
		return nil, errMalformedConfigs
	}
	return ParseECHConfigs(configs)
}

// ParseECHConfigs is [ParseECHConfigList] for configs that have no length before them.
func ParseECHConfigs(s cryptobyte.String) (configs []ECHConfig, err error) {
	for !s.Empty() {
		start := s
		var version uint16
		var contents cryptobyte.String
		if !s.ReadUint16(&version) || !readVector(&s, 2, &contents) {
			return nil, errMalformedConfigs
		}
		if version != uint16(ExtECH) {
			continue
		}
		c := ECHConfig{Raw: start[:len(start)-len(s)]}
		if !c.read(contents) {
			return nil, errMalformedConfigs
		}
		configs = append(configs, c)
	}
	return configs, nil
}

func (c *ECHConfig) read(s cryptobyte.String) bool {
	var suites, name cryptobyte.String
	if !s.ReadUint8(&c.ID) || !s.ReadUint16(&c.KEM) || !readFilled(&s, 2, &c.PublicKey) || !readFilled(&s, 2, &suites) ||
		!s.ReadUint8(&c.MaxNameLength) || !readFilled(&s, 1, &name) || !readVector(&s, 2, &c.Extensions) || !s.Empty() {
		return false
	}
	c.PublicName = string(name)
	for !suites.Empty() {
		var suite HPKESuite
		if !suite.read(&suites) {
			return false
		}
		c.Suites = append(c.Suites, suite)
	}
	whole, _ := c.Extensions.check()
	return whole
}
