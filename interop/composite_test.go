package interop

import (
	"crypto/sha512"
	"crypto/x509/pkix"
	"encoding/asn1"
	"slices"
	"testing"

	. "github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/sig/composite"
)

// OpenSSL has no composite schemes, but it can check each half against the message that RFC 10073 sets.
func TestCompositeHalvesWithOpenSSL(t *testing.T) {
	const label, keySize, signatureSize = "COMPSIG-MLDSA65-Ed25519-SHA512", 1952, 3309
	scheme, d := composite.MLDSA65Ed25519(), newDesk(t)
	key := Must(scheme.GenerateKey())
	public, signature := Must(scheme.MarshalPublicKey(key.Public())), Must(scheme.Sign(key, []byte("message")))
	digest := sha512.Sum512([]byte("message"))
	d.write("message", string(slices.Concat([]byte("CompositeAlgorithmSignatures2025"+label+"\x00"), digest[:])))
	for _, half := range []struct {
		oid            asn1.ObjectIdentifier
		key, signature []byte
		flags          string
	}{
		{asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 3, 18}, public[:keySize], signature[:signatureSize], "-pkeyopt context-string:" + label},
		{asn1.ObjectIdentifier{1, 3, 101, 112}, public[keySize:], signature[signatureSize:], ""},
	} {
		d.write("key", string(Must(asn1.Marshal(struct {
			Algorithm pkix.AlgorithmIdentifier
			Key       asn1.BitString
		}{pkix.AlgorithmIdentifier{Algorithm: half.oid}, asn1.BitString{Bytes: half.key, BitLength: 8 * len(half.key)}}))))
		d.write("signature", string(half.signature))
		WantText(t, d.run("openssl pkeyutl -verify -rawin -pubin -inkey key -in message -sigfile signature "+half.flags), "Verified Successfully")
	}
}
