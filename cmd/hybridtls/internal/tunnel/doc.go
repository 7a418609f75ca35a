// Package tunnel carries plain streams through TLS or QUIC, and ends each as a
// direct connection would.
//
// docs/tunnel.md describes the wire protocol.
package tunnel
