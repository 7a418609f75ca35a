//go:build go1.27

package outcome

import "crypto/tls"

func setLocalChain(state *tls.ConnectionState, chain [][]byte) { state.LocalCertificate = chain }

// LocalChain returns the chain that our side presented, if it has yet.
func LocalChain(state *tls.ConnectionState) [][]byte { return state.LocalCertificate }
