package ech

import (
	"bytes"
	"crypto/ecdh"
	"crypto/hpke"
	"crypto/tls"
	"encoding/base64"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, kem := range []hpke.KEM{hpke.MLKEM768X25519(), hpke.DHKEM(ecdh.X25519()), hpke.DHKEM(ecdh.P384())} {
		key := Must(GenerateKey("public.example", kem))
		list := Must(ConfigList(key))
		for _, edit := range []func(string) string{
			func(s string) string { return s },
			strings.TrimSpace,
			func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", " \r\n") },
			func(s string) string {
				return Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s))
			},
		} {
			keyFile := TempFile(t, "file", edit(string(Must(EncodeKey(key)))))
			if keys, err := LoadKeys(keyFile); err != nil || !reflect.DeepEqual(keys, []tls.EncryptedClientHelloKey{key}) {
				t.Errorf("KEM %#x: the key has changed: %v", kem.ID(), err)
			}
			for _, file := range []string{keyFile, TempFile(t, "file", edit(string(EncodeConfigList(list)))), TempFile(t, "file", edit(base64.StdEncoding.EncodeToString(list)+"\n"))} {
				if got, err := LoadConfigList(file); err != nil || !bytes.Equal(got, list) {
					t.Errorf("KEM %#x: the list has changed: %v", kem.ID(), err)
				}
			}
		}
	}
}

func TestConfigsAsOtherToolsWriteThem(t *testing.T) {
	list := Must(ConfigList(Must(GenerateKey("pub.example", hpke.DHKEM(ecdh.X25519())))))
	block := string(EncodeConfigList(list))
	for _, content := range []string{
		string(list), base64.RawStdEncoding.EncodeToString(list), strings.ReplaceAll(block, "ECHCONFIG", "ECH CONFIGS"), "  " + strings.ReplaceAll(block, "\n", "\n  "),
	} {
		if got, err := LoadConfigList(TempFile(t, "file", content)); !bytes.Equal(got, list) {
			t.Errorf("%q: %v", content, err)
		}
	}
}

func TestWrongFiles(t *testing.T) {
	newFile := func() (key, config string) {
		text := string(Must(EncodeKey(Must(GenerateKey("public.example", hpke.MLKEM768X25519())))))
		i := strings.Index(text, "-----BEGIN ECH")
		return text[:i], text[i:]
	}
	key, config := newFile()
	otherKey, _ := newFile()
	for content, want := range map[string]string{
		"":                                  "no PRIVATE KEY block",
		key:                                 "no ECHCONFIG block",
		otherKey + config:                   "matches none",
		key + otherKey + config:             "matches none",
		key + config[:len(config)-40]:       "PEM block 2 is cut off",
		key + string(EncodeConfigList(nil)): "malformed",
		strings.Repeat("a", maxFileSize+1):  "over the limit of 262144",
		strings.Replace(key, "M", "A", 1) + config: "private key is damaged",
	} {
		WantError(t, ErrorOf(LoadKeys(TempFile(t, "file", content))), want)
	}
	for content, want := range map[string]string{"": "malformed", key: "no ECHCONFIG block", "ech=AAAA": "neither PEM, base64", "AAT+CgAA": "no valid configs"} {
		WantError(t, ErrorOf(LoadConfigList(TempFile(t, "file", content))), want)
	}
	for _, name := range []string{"10.0.0.1", "localhost"} {
		if _, err := GenerateKey(name, hpke.MLKEM768X25519()); err == nil {
			t.Errorf("%s passes for a public name", name)
		}
	}
	WantError(t, ErrorOf(EncodeKey(Must(GenerateKey("a.example", hpke.MLKEM1024())))), "MLKEM1024")
}

func TestStoredFiles(t *testing.T) {
	for _, name := range []string{"xwing", "x25519", "both"} {
		name = filepath.Join("..", "testdata", "stored", "ech1-"+name)
		if !bytes.Equal(Must(ConfigList(Must(LoadKeys(name+".key"))...)), Must(LoadConfigList(name+".pem"))) {
			t.Errorf("%s: the key and the config differ", name)
		}
	}
}

func FuzzFiles(f *testing.F) {
	f.Add(Must(EncodeKey(Must(GenerateKey("a.example", hpke.DHKEM(ecdh.X25519()))))))
	f.Fuzz(func(t *testing.T, text []byte) {
		decodeConfigList(text)
		keys, _ := decodeKeys(text)
		for _, key := range keys {
			if again, err := EncodeKey(key); err == nil && !reflect.DeepEqual(Must(decodeKeys(again))[0], key) {
				t.Error("a key changes when it is written again")
			}
		}
	})
}
