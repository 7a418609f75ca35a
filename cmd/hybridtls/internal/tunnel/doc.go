// Package tunnel carries plain streams through TLS or QUIC, and ends each as a
// direct connection would. It also has what a long-running listener needs:
// credentials that can be reloaded, a list of allowed clients, and metrics.
//
// docs/tunnel.md describes the wire protocol.
package tunnel
