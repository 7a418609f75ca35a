package sealed_test

import (
	"crypto/tls"
	"strings"
	"testing"

	"github.com/hybridtls/hybridtls/internal/engine/sealed"
	"github.com/hybridtls/hybridtls/internal/engine/wire"
	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testpki"
)

func TestPublicNames(t *testing.T) {
	for valid, names := range map[bool][]string{
		true:  {"a", "Example.COM", "1.a-b.0xg", strings.Repeat("a", 63) + ".b"},
		false: {"", ".a", "a.", "a..b", "-a.b", "a-.b", "a_b.c", "é.b", "10.0.0.1", "a.0X", "a.0xfF", strings.Repeat("a", 64) + ".b"},
	} {
		for _, name := range names {
			if err := sealed.CheckPublicName(name); (err == nil) != valid {
				t.Errorf("%q: %v", name, err)
			}
		}
	}
}

func TestChoosePassesOverWhatItCannotUse(t *testing.T) {
	usable := testpki.UseECH(new(tls.Config))[0].Config
	for want, spoil := range map[string]func(*wire.ECHConfig){
		"KEM":                 func(c *wire.ECHConfig) { c.KEM = 0x7777 },
		"public key":          func(c *wire.ECHConfig) { c.PublicKey = []byte{1} },
		"KDF":                 func(c *wire.ECHConfig) { c.Suites[0].KDF = 0x7777 },
		"cannot encrypt":      func(c *wire.ECHConfig) { c.Suites[0].AEAD = 0xffff },
		"not a host name":     func(c *wire.ECHConfig) { c.PublicName = "127.0.0.1" },
		"mandatory extension": func(c *wire.ECHConfig) { c.Extensions = wire.Extensions{}.With(0x8001, nil) },
	} {
		configs, _ := wire.ParseECHConfigs(usable)
		spoil(&configs[0])
		var spoilt, alone, both wire.Builder
		configs[0].Append(&spoilt)
		alone.Bytes(2, spoilt.Buf)
		both.Bytes(2, append(spoilt.Buf, usable...))
		WantError(t, ErrorOf(sealed.Choose(alone.Buf)), want)
		if target, err := sealed.Choose(both.Buf); err != nil || string(target.Raw) != string(usable) {
			t.Errorf("%s: the second config was not chosen: %v", want, err)
		}
	}
}
