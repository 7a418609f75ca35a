package handover

import (
	"bytes"
	"runtime/debug"
)

// caller describes the goroutine that runs a handshake of crypto/tls's.
//
// Only reports depend on this, and never a verdict. No public interface gives the same:
// VerifyConnection is told about a handshake before the peer has proved its key, and
// KeyLogWriter, which a client calls once it has, is told only the client's random
// value, which no callback ever sees. Nor is any callback told of the transport. One
// config serves all its handshakes, so the goroutine is all that the calls have in common.
func caller() (goroutine string, overQUIC bool) {
	stack := debug.Stack()
	name, _, _ := bytes.Cut(stack, []byte(" [")) // as in "goroutine 7 [running]:"
	return string(name), bytes.Contains(stack, []byte("created by crypto/tls.(*QUICConn)."))
}
