// Package tlsext is hybrid post-quantum TLS that drops in for crypto/tls.
//
// Change tls.Listen to [Listen], or tls.Dial to [Dial], and keep the same
// *tls.Config:
//
//	conn, err := tlsext.Dial("tcp", "example.com:443", config)
//	...
//	fmt.Println(conn.Report().Group) // X25519MLKEM768
//
// Options choose other groups and signature schemes, set a [Policy], and
// observe each handshake. [LoadX509KeyPair] reads Falcon and ML-DSA
// certificates, and package pki puts their roots into an x509.CertPool.
//
// TLS 1.3 runs on this module's own engine, which has had no outside audit.
// Earlier versions are handed to crypto/tls, under the same
// policy. The config is never changed, except that a server keeps its
// automatic ticket keys there, as crypto/tls does.
package tlsext
