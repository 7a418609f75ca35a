// Package falcon implements the post-quantum signature scheme Falcon, as
// submitted to round 3 of NIST's competition.
//
//	key, err := falcon.Falcon512().GenerateKey()
//	signature, err := key.Sign(nil, message, crypto.Hash(0))
//	err = falcon.Falcon512().Verify(key.Public(), message, signature)
//
// Each [Scheme] plugs into TLS and X.509 under the experimental numbers of the
// Open Quantum Safe project. This is not FN-DSA, the future FIPS 206, whose
// keys and signatures will differ.
//
// A private key is safe for concurrent use, and belongs to the scheme that made or loaded it.
// Loading expands it to 60 kB, or 130 kB for Falcon-1024, so load it once. It must solve the NTRU
// equation, have a short enough basis, and match any public key that is stored with it.
//
// # Side channels and faults
//
// Nothing here defends against power or electromagnetic analysis, to which Falcon's
// floating-point arithmetic is known to be open.
//
// Outside its rejection loops, signing has no branch or index that depends on a secret. It adds,
// multiplies and converts secret float64 values, so it is constant-time only if those instructions
// are. A build with software floating point refuses to sign. The time can show how many samples and
// attempts were rejected, which does not depend on the key. The sampler decides most trials from
// an estimate of the threshold's first byte. Exactly two of a random byte's values need the exact
// threshold, whatever the secret is, so the distribution is that of the specification.
//
// Loading and generating a private key are not constant-time. Both divide secret values and take
// their square roots. The NTRU solver also shows the length of each intermediate polynomial's
// largest coefficient, to the nearest 24 bits, and its number of rounds. So generate long-lived
// keys on a machine that you do not share. Verification treats all its inputs as public.
//
// A repeated nonce or a miscalculated signature would reveal the key. So signing ignores the reader
// that it is given, and verifies each signature. It clears its work area, but keys stay in memory.
//
// # Known answers
//
// Every product is rounded before it is added, so the same random input gives the same key and
// signature on every machine. The tests rebuild all 400 known answers of liboqs 0.16.0. The reference
// sometimes gives up on a candidate that has a solution, and our solver keeps it. For 11 of the 200
// keys, the reference's is therefore the second that the seed yields here.
//
// Comments here and in the internal packages cite the algorithms and sections
// of the Falcon specification, version 1.2 of 1 October 2020.
package falcon
