package interop

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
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
			key := Must(scheme.GenerateKey())
			var requests, replies []nobleMessage
			for _, size := range []int{0, 1, 96, 5000} { // 96 bytes and the nonce fill a block of SHAKE256
				message := RandomBytes(size)
				signature := Must(scheme.Sign(key, message))
				requests = append(requests, nobleMessage{
					Message:    message,
					PublicKey:  key.Public().(*falcon.PublicKey).Bytes(),
					PrivateKey: key.(*falcon.PrivateKey).Bytes(),
					Signature:  signature,
				})
			}

			input := Must(json.Marshal(requests))
			driver := exec.CommandContext(t.Context(), node, filepath.Join("noble", "driver.mjs"), noble, name)
			driver.Stdin, driver.Stderr = bytes.NewReader(input), t.Output()
			output := Must(driver.Output())
			Succeed(json.Unmarshal(output, &replies))
			if len(replies) != len(requests) {
				t.Fatalf("%d replies to %d requests", len(replies), len(requests))
			}

			for i, reply := range replies {
				message := requests[i].Message
				if !reply.Accepted || reply.AcceptedAltered {
					t.Errorf("noble accepts our signature: %v; of another message: %v", reply.Accepted, reply.AcceptedAltered)
				}
				WantEqual(t, "the error of noble's signature by our key", scheme.Verify(key.Public(), message, reply.SignatureByOurKey), nil)

				public := Must(scheme.NewPublicKey(reply.PublicKey))
				WantEqual(t, "the error of noble's signature", scheme.Verify(public, message, reply.Signature), nil)
				private := Must(scheme.NewPrivateKey(reply.PrivateKey))
				if !public.Equal(private.Public()) {
					t.Error("noble's private key yields another public key here")
				}
			}
		})
	}
}
