package mceliece

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/internal/testing/testenv"
)

func stored(name string) string { return filepath.Join(testenv.Root(), "testdata", "stored", name) }

func TestStoredKeys(t *testing.T) {
	private, public := Must(LoadPrivateKey(stored("mceliece1.key"))), Must(LoadPublicKey(stored("mceliece1.pem")))
	secret, ciphertext := public.Encapsulate()
	if !bytes.Equal(Must(private.Decapsulate(ciphertext)), secret) {
		t.Error("the two files are not a pair")
	}
	for name, text := range map[string][]byte{"mceliece1.key": private.PEM(), "mceliece1.pem": public.PEM()} {
		if !bytes.Equal(text, Must(os.ReadFile(stored(name)))) {
			t.Errorf("%s would now be written otherwise", name)
		}
	}
}

func TestFiles(t *testing.T) {
	private, public := string(fixedKey().PEM()), string(fixedKey().public.PEM())
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	windows := func(text string) string { return Must(utf16.String(strings.ReplaceAll(text, "\n", "\r\n"))) }
	damaged := func(text string) string {
		first := strings.Index(text, "\n") + 1
		return text[:first] + "BBBB" + text[first+4:]
	}
	const noPrivate = "no MCELIECE348864 PRIVATE KEY block"
	for name, c := range map[string]struct{ text, asPublic, asPrivate string }{
		"public":             {public, "", noPrivate},
		"both, with a note":  {"for the lab\n" + private + public, "", ""},
		"public on Windows":  {windows(public), "", noPrivate},
		"private on Windows": {windows(private), "", ""},
		"empty":              {"", "no MCELIECE348864 PUBLIC KEY block", noPrivate},
		"cut short":          {public[:5000], "is cut off", "is cut off"},
		"a line lost":        {public[:42] + public[42+65:], "key is damaged", noPrivate},
		"public changed":     {damaged(public), "key is damaged", noPrivate},
		"private changed":    {damaged(private), "key is damaged", "key is damaged"},
		"twice":              {private + private, "it has 2", "it has 2"},
		"too large":          {strings.Repeat(public, 3), "limit of 1048576", "limit of 1048576"},
	} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "key")
			PutFile(file, c.text)
			check := func(err error, want string) bool {
				if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
					t.Errorf("the error is %v, want %q", err, want)
				}
				return err == nil
			}
			if key, err := LoadPublicKey(file); check(err, c.asPublic) && *key != *fixedKey().public {
				t.Error("it gives another public key")
			}
			if key, err := LoadPrivateKey(file); check(err, c.asPrivate) && *key.secrets() != *fixedKey().secrets() {
				t.Error("it gives another private key")
			}
		})
	}
}

// No change to a file may give another key.
func FuzzFiles(f *testing.F) {
	f.Add(fixedKey().public.PEM())
	f.Add(encodeBlock(privateLabel, nil, fixedKey().public))
	f.Fuzz(func(t *testing.T, text []byte) {
		if key, err := decodePublicKey(text); err == nil && *key != *fixedKey().public {
			t.Errorf("it gives the key %x", key.fingerprint)
		}
	})
}
