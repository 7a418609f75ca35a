// Package tunnel carries plain streams through TLS or QUIC, and ends each as a
// direct connection would. docs/spec/tunnel.md describes the wire protocol.
//
// splice.go joins two ends, each of which is a socket, TLS, a QUIC stream or stdio, and
// it alone decides how a stream ends. Three facts shape it:
//
//   - Linux reports a reset to only one call. If a blocked write takes it, the next read looks
//     like a clean end. So each socket remembers its failure, and TLS runs on top of that socket.
//   - A reset drops what the kernel has not yet sent, and closing a QUIC connection drops what
//     the peer has not yet read. So a failure is passed on only after the data before it has arrived.
//   - A direction that has ended, or is blocked in a write, does not read its source and would
//     never see it fail. A timer inspects such ends. It does not run while a tunnel is idle.
//
// An idle tunnel has two goroutines with 2 KiB of buffer each. They start after the
// handshake, so they do not keep its large stack.
package tunnel
