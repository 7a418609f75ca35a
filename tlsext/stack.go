package tlsext

// growStack gives a new goroutine the stack that a handshake needs, while there
// is little on it to move. The stack would otherwise be doubled several times
// from deep in the handshake, and each time all its frames would be adjusted.
//
//go:noinline
func growStack() {
	var frame [10 << 10]byte
	keep(frame[:])
}

//go:noinline
func keep([]byte) {}
