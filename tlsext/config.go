package tlsext

import (
	"crypto/tls"
	"fmt"

	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
)

// ClientConfig returns a copy of config that holds crypto/tls itself to the options.
// It is for a library that takes a *tls.Config and makes its own connections.
//
// The policy, the revocation lists and the observers apply. The algorithms are those
// of crypto/tls, so naming any other is an error, and certificates can be
// post-quantum only from Go 1.27 on. In a program that hybridgo -all has built,
// the engine runs the connections, and every option works.
//
// Make config complete first: the result's callbacks enforce the policy. A library
// may replace any one of them.
func ClientConfig(config *tls.Config, opts ...Option) (*tls.Config, error) {
	return guardedConfig(handover.Client, config, opts)
}

// ServerConfig is [ClientConfig] for a server. Rotate ticket keys on the result.
//
// crypto/tls does not tell a server's config whether a handshake has finished, so
// an observer's reports give the reason "unconfirmed" in place of a post-quantum verdict.
// [InferReport] gives the verdicts of a connection that is in use.
func ServerConfig(config *tls.Config, opts ...Option) (*tls.Config, error) {
	return guardedConfig(handover.Server, config, opts)
}

// Config returns a config for a library that both dials and listens with it. It has
// to infer the role of each handshake, so prefer [ClientConfig] or [ServerConfig].
func Config(config *tls.Config, opts ...Option) (*tls.Config, error) {
	return guardedConfig(handover.Either, config, opts)
}

func guardedConfig(role handover.Role, config *tls.Config, opts []Option) (*tls.Config, error) {
	return handover.Shared{Options: environment.Options(opts), Role: role, Lacks: stdLacks}.Config(config)
}

func stdLacks(what string) error {
	return fmt.Errorf("tls: crypto/tls does not have %s; make the connections with tlsext, or build with \"hybridgo build -all\"", what)
}

// InferReport is [ReportOf] for any state of a connection on TCP. If crypto/tls ran
// the handshake, the state is all that there is. The report then has no sizes or
// duration, and its role is inferred from the peer's certificate.
func InferReport(state *tls.ConnectionState) Report {
	if r, ok := ReportOf(state); ok || state == nil {
		return r
	}
	return handover.ReportOf(state, handover.Transport{})
}
