package handover

import (
	"crypto/tls"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
)

// Follow returns a copy of config whose peers come before the judge under the options'
// Files, whoever runs the handshake. Unlike [Shared] it has no say in the algorithms,
// so the result can still be given other options.
func Follow(config *tls.Config, isClient bool, options *settings.Options) *tls.Config {
	g := Shared{Options: options, Role: Server}
	if isClient {
		g.Role = Client
	}
	origin := config.Clone()
	guard := func(config, guarded *tls.Config) {
		e := settings.Endpoint{Options: options, IsClient: isClient, Origin: origin}
		g.judgeAll(&settings.Settings{Endpoint: e, Config: config, Policy: options.Policy}, guarded)
	}
	guard(config.Clone(), origin)
	if choose := config.GetConfigForClient; choose != nil {
		origin.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if err != nil || chosen == nil {
				return nil, err
			}
			guarded := chosen.Clone()
			guard(chosen, guarded)
			return guarded, nil
		}
	}
	return origin
}
