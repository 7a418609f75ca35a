// Package pki reads, writes and verifies keys, certificates, requests and
// revocation lists of any signature scheme, with crypto/x509's types.
//
// Most programs need two calls, one for their own identity and one for the
// roots that they trust:
//
//	cert, err := pki.LoadKeyPair("server.pem", "server.key")
//	roots, err := pki.LoadPool("root.pem")
//
// Those functions know the built-in schemes. A [Set] can take schemes of your
// own as well. It has a method for each function that loads or verifies, and the
// rest of the API, such as issuing. [Builtin] returns the built-in set.
//
// Files may be PEM, DER, PKCS #7 or PKCS #12, and are read as people have them: with any line
// ends or indentation, in UTF-16, with text around the blocks, with the key and
// the chain together and in any order. A damaged block is always an error.
//
// These are the calls for the other tasks:
//
//   - [NewHierarchy] makes a whole hierarchy in memory, and [Set.Issue] one key and its certificate.
//   - [Set.CreateCertificate], [Set.CreateRequest] and [Set.CreateCRL] are crypto/x509's, for any key.
//   - [Set.SignRequest], [LeftOut], [Set.Renew] and [Set.UpdateCRL] do a CA's work.
//   - [Set.ReadFile] reads anything, [LoadTrust] and [Set.ReadTrust] read roots with their lists,
//     and [ReadPassword] and [Set.LoadKeyPairWithPassword] read an encrypted key.
//   - [Set.EncodePKCS12], [Set.EncodePrivateKey], [Set.EncodeStatefulKey] and [EncodeCertificates] write files.
//   - [Set.Verify] verifies a chain, and [Set.PostQuantumPath] and [Set.PostQuantumChain] rate one.
//   - [With] adds a scheme of your own.
package pki
