// Package quicext runs quic-go and its HTTP/3 on the hybridtls engine.
//
//	config, err := quicext.ServerConfig(tlsConfig)
//	...
//	listener, err := quic.ListenAddr(addr, config, nil)
//
// Every group and certificate needs a hooked build:
//
//	go get -tool github.com/hybridtls/hybridtls/cmd/hybridgo
//	go tool hybridgo build ./...
//
// In a plain build crypto/tls runs the handshake, under the same policy. The
// standard hybrids work, and naming anything that it lacks is an error.
package quicext

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/hybridtls/hybridtls/internal/engine/quictls"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
	"github.com/hybridtls/hybridtls/internal/stdtls/stock"
	"github.com/hybridtls/hybridtls/tlsext"
)

// Hooked reports whether this program was built by hybridgo.
func Hooked() bool { return stock.Hooked() }

// ErrNotHooked is wrapped by the error for anything that needs a hooked build.
var ErrNotHooked = errors.New("QUIC needs a hooked build")

// ClientConfig returns a copy of config that carries the options, for any function
// or type of quic-go or http3 that dials.
//
// Make config complete first: the result's callbacks enforce the policy. If it is used
// on TCP, by crypto/tls or by tlsext, the handshake is still held to the policy.
//
// A chain or a hello that is too large for quic-go gets a warning through log/slog.
func ClientConfig(config *tls.Config, opts ...tlsext.Option) (*tls.Config, error) {
	return configFor(handover.Client, config, opts)
}

// ServerConfig is [ClientConfig] for a listener. Rotate ticket keys on the result.
func ServerConfig(config *tls.Config, opts ...tlsext.Option) (*tls.Config, error) {
	return configFor(handover.Server, config, opts)
}

// Config returns a config that may both dial and listen. It has to infer the role
// from the config's fields, so prefer [ClientConfig] or [ServerConfig], which find
// more mistakes before the first handshake.
func Config(config *tls.Config, opts ...tlsext.Option) (*tls.Config, error) {
	return configFor(handover.Either, config, opts)
}

func configFor(role handover.Role, config *tls.Config, opts []tlsext.Option) (*tls.Config, error) {
	if config == nil {
		config = new(tls.Config)
	}
	options := environment.Options(opts)
	guard := handover.Shared{Options: options, Role: role, QUIC: true}
	if !Hooked() {
		guard.Lacks = needsHook
	}
	result, err := guard.Config(config)
	if err != nil {
		return nil, err
	}
	if Hooked() {
		stock.SetOptions(result, options)
		if len(options.Observers)+len(options.Logs)+len(options.Rules) > 0 {
			quictls.RevealAddress(result)
		}
	}
	warnAboutSizes(options, config)
	return result, nil
}

func needsHook(what string) error {
	return fmt.Errorf("quicext: %w for %s: use \"go tool hybridgo build\" (or run, test, install) in place of \"go build\", "+
		"after \"go get -tool github.com/hybridtls/hybridtls/cmd/hybridgo\"", ErrNotHooked, what)
}
