package interop

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/hybridtls/hybridtls/sig/falcon"
)

// nobleMessage is a request to noble/driver.mjs, or its reply. Each side sends
// a key pair of its own and a signature by it.
type nobleMessage struct {
	Message, PublicKey, PrivateKey, Signature []byte

	// Only in replies.
	Accepted, AcceptedAltered bool
	SignatureByOurKey         []byte
}

func TestFalconWithNoble(t *testing.T) {
	node, noble := findPeer(t, "HYBRIDTLS_NODE", "node"), findNodePackage(t, "HYBRIDTLS_NOBLE", "noble", "@noble/post-quantum")
	for name, scheme := range map[string]*falcon.Scheme{
		"falcon512":        falcon.Falcon512(),
		"falcon1024":       falcon.Falcon1024(),
		"falcon512padded":  falcon.FalconPadded512(),
		"falcon1024padded": falcon.FalconPadded1024(),
	} {
		t.Run(scheme.Name(), func(t *testing.T) {
			check := func(what string, err error) {
				t.Helper()
				if err != nil {
					t.Fatalf("%s: %v", what, err)
				}
			}
			key, err := scheme.GenerateKey()
			check("generating a key", err)
			var requests, replies []nobleMessage
			for _, size := range []int{0, 1, 96, 5000} { // 96 bytes and the nonce fill a block of SHAKE256
				message := make([]byte, size)
				rand.Read(message)
				signature, err := scheme.Sign(key, message)
				check("signing", err)
				requests = append(requests, nobleMessage{
					Message:    message,
					PublicKey:  key.Public().(*falcon.PublicKey).Bytes(),
					PrivateKey: key.(*falcon.PrivateKey).Bytes(),
					Signature:  signature,
				})
			}

			input, err := json.Marshal(requests)
			check("encoding requests", err)
			driver := exec.CommandContext(t.Context(), node, filepath.Join("noble", "driver.mjs"), noble, name)
			driver.Stdin, driver.Stderr = bytes.NewReader(input), t.Output()
			output, err := driver.Output()
			check("running noble", err)
			check("decoding replies", json.Unmarshal(output, &replies))
			if len(replies) != len(requests) {
				t.Fatalf("%d replies to %d requests", len(replies), len(requests))
			}

			for i, reply := range replies {
				message := requests[i].Message
				if !reply.Accepted || reply.AcceptedAltered {
					t.Errorf("noble accepts our signature: %v; of another message: %v", reply.Accepted, reply.AcceptedAltered)
				}
				check("noble's signature by our key", scheme.Verify(key.Public(), message, reply.SignatureByOurKey))

				public, err := scheme.NewPublicKey(reply.PublicKey)
				check("noble's public key", err)
				check("noble's signature", scheme.Verify(public, message, reply.Signature))
				private, err := scheme.NewPrivateKey(reply.PrivateKey)
				check("noble's private key", err)
				if !public.Equal(private.Public()) {
					t.Error("noble's private key yields another public key here")
				}
			}
		})
	}
}
