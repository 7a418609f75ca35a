// Package sike implements SIKE, which is broken: anyone can compute the private
// key from the public key (Castryck and Decru, ePrint 2022/975). It protects
// nothing, and a hybrid of X448 with SIKE is as strong as X448 alone. It is here
// for research and for old peers.
//
// All eight sets of NIST's third round are present, and each is a [hybrid.KEM].
// Package x448sike has the TLS groups. A set builds its tables on first use.
//
// A private key of a compressed set decapsulates only once. Its check of a ciphertext lets some
// altered coefficients through, depending on the key, so many tries would reveal that. Keys have the
// third round's encoding. circl leaves the public key out of its private keys, so append it.
//
// A wrong length is an error. So is a public key with a value out of range, a singular curve,
// or points that are dependent or of the wrong order, and a private key whose parts do not belong
// together. Those checks do not prove that a curve is supersingular. An altered ciphertext gives an
// unrelated secret and no error. For a compressed set that is the specification's secret, which
// Microsoft's library does not return.
//
// No branch or index depends on a secret. Compression's searches and logarithms take variable time,
// but work only on what anyone could compute from the key or ciphertext that is being sent.
//
// The parameters in _asm/params.json are from Microsoft's SIDH library 3.5.1 (MIT licence, Copyright
// (c) Microsoft Corporation), and the tests hold digests of its known answers. To run all 800 on
// the portable code:
//
//	go test -tags purego -run KnownAnswers ./kex/sike -all-vectors
package sike
