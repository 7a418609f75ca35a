// Package certpath builds and checks the paths from a certificate to a root, and
// loads the pools of roots with their trust settings.
//
// crypto/x509 cannot check a Falcon signature. So it gets copies of the certificates, in which a
// stand-in RSA key and signature replace those that it does not know. We then verify each such link
// from the raw bytes, and return the real certificates.
//
//   - Each process draws the stand-in key at random, signs one constant with it, and discards its private
//     half. If crypto/tls is given the same pool, it therefore accepts nothing under a Falcon root.
//   - From Go 1.27 crypto/x509 can check ML-DSA, but more slowly than we do. If all the roots of a pool
//     came from AddCert, and there are at most 256, ML-DSA links get stand-ins too.
//   - SLH-DSA and XMSS signatures are slow, so they are checked from the root down. A stranger costs at most four.
//   - A Set remembers up to 128 verified signatures between CAs, by their exact bytes. It checks the
//     leaf's signature, the dates, the constraints and the trust in the root every time.
package certpath
