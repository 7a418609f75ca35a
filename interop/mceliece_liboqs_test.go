package interop

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/kex/mceliece"
)

type liboqsReply struct{ PublicKey, SecretKey, Ciphertext, SharedSecret []byte }

// startLiboqs returns a function that calls the methods of one of liboqs's KEMs.
func startLiboqs(t *testing.T, set mceliece.Scheme) func(method string, arguments ...[]byte) liboqsReply {
	node, library := findPeer(t, "HYBRIDTLS_NODE", "node"), findNodePackage(t, "HYBRIDTLS_LIBOQS_JS", "liboqs", "@oqs/liboqs-js")
	driver := exec.Command(node, filepath.Join("liboqs", "driver.mjs"), library, strings.TrimPrefix(set.String(), "mceliece"))
	driver.Stderr = t.Output()
	stdin, replies := Must(driver.StdinPipe()), json.NewDecoder(Must(driver.StdoutPipe()))
	Succeed(driver.Start())
	t.Cleanup(func() {
		stdin.Close()
		driver.Wait()
	})
	return func(method string, arguments ...[]byte) (reply liboqsReply) {
		t.Helper()
		err := json.NewEncoder(stdin).Encode(map[string]any{"Method": method, "Arguments": arguments})
		if err == nil {
			err = replies.Decode(&reply)
		}
		if err != nil {
			t.Fatalf("liboqs's %s: %v", method, err)
		}
		return reply
	}
}

func TestMcElieceWithLiboqs(t *testing.T) {
	for _, set := range []mceliece.Scheme{mceliece.McEliece348864(), mceliece.McEliece348864f()} {
		t.Run(set.String(), func(t *testing.T) {
			liboqs := startLiboqs(t, set)
			agree := func(what string, ours, theirs []byte) {
				t.Helper()
				if !bytes.Equal(ours, theirs) {
					t.Errorf("we disagree on %s", what)
				}
			}
			ours, theirs := set.GenerateKey(), liboqs("generateKeyPair")
			copied := Must(mceliece.NewPrivateKey(theirs.SecretKey[:32]))
			agree("the public key of their seed", copied.Public().Bytes(), theirs.PublicKey)
			for i := range 8 {
				sent := liboqs("encapsulate", ours.Public().Bytes())
				agree("their secret for our key", Must(ours.Decapsulate(sent.Ciphertext)), sent.SharedSecret)

				secret, ciphertext := Must(mceliece.NewPublicKey(theirs.PublicKey)).Encapsulate()
				agree("our secret for their key", secret, liboqs("decapsulate", ciphertext, theirs.SecretKey).SharedSecret)

				ciphertext[12*i] ^= 1 << i
				agree("the secret of a rejection", Must(copied.Decapsulate(ciphertext)), liboqs("decapsulate", ciphertext, theirs.SecretKey).SharedSecret)
			}
		})
	}
}
