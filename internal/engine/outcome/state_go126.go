//go:build !go1.27

package outcome

import "crypto/tls"

func setLocalChain(*tls.ConnectionState, [][]byte) {}

// LocalChain returns nil: before Go 1.27 a state does not have our own chain.
func LocalChain(*tls.ConnectionState) [][]byte { return nil }
