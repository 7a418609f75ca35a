// Package rebuilt puts the engine under the crypto/tls and crypto/x509 of a program
// that hybridgo -all has built. Without -all it runs only the connections of quicext.
package rebuilt

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"

	"github.com/hybridtls/hybridtls/internal/engine/quictls"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/environment"
	"github.com/hybridtls/hybridtls/internal/journal"
	"github.com/hybridtls/hybridtls/internal/pemfile"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/stdtls/stock"
)

// KnowsPatch2 is named by the code that hybridgo links in, so that a patch and an
// engine that do not belong together fail the build. A change to what the two
// call of each other needs a new name.
const KnowsPatch2 = true

// An Opener returns a tlsext.Conn.
type Opener func(conn net.Conn, config *tls.Config, options *settings.Options, isClient bool) any

// Install runs while tlsext is initialised. It ends the program if the environment
// asks for something that cannot be done.
func Install(open Opener) {
	h := &hooks{open: open}
	if stock.Hooked() {
		stock.Hook(h)
	}
	env := environment.Start(stock.Rebuilt(), func() { h.algorithms = installAlgorithms() })
	if stock.Hooked() && env.Any() {
		stock.AtExit(journal.Flush)
	}
	if !stock.Rebuilt() || env.Off() {
		return
	}
	environment.Patch(func(o *settings.Options) { o.Pools, o.OffersOlder = pools{}, true })
	h.options = environment.Options([]func(*settings.Options){func(o *settings.Options) { o.Leniency = leniency(env) }})
	stock.Replace()
}

// leniency is for the connections that a program asks of crypto/tls. They are
// not refused for what only our own stricter rules forbid.
func leniency(env environment.Variables) settings.Leniency {
	return settings.Leniency{
		SkipUnusable: true, CheckAfterHello: true, HandOverUnparsed: true, OptionalALPN: true, DataUnderACME: true,
		Quirks: true, PlainHello: true, CoarseAlerts: true, FirstThatSuits: true, RecordByRecord: true,
		TicketFirst: true, FitChainsToRoots: true, WideHosts: !env.Any(),
		DisabledGroups: func() []tls.CurveID { return disabledByGODEBUG(os.Getenv("GODEBUG")) }, // a program may set it
	}
}

// hooks is what the patched crypto/tls calls.
type hooks struct {
	open       Opener
	options    *settings.Options
	algorithms algorithms
}

// optionsFor returns those that tlsext or quicext have given to config, or else the environment's.
func (h *hooks) optionsFor(config *tls.Config) *settings.Options {
	if config != nil {
		if own, ok := stock.Options(config).(*settings.Options); ok {
			return own
		}
	}
	return h.options
}

func (h *hooks) Open(conn net.Conn, config *tls.Config, isClient bool) any {
	return h.open(conn, config, h.optionsFor(config), isClient)
}

func (h *hooks) OpenQUIC(config *tls.QUICConfig, isClient bool) any {
	return quictls.New(config, h.optionsFor(config.TLSConfig), stock.Origin(config.TLSConfig), isClient)
}

// KeyPair leaves to crypto/tls every pair whose key it knows, and so its errors too.
func (h *hooks) KeyPair(certPEM, keyPEM []byte) (pair tls.Certificate, ours bool, err error) {
	leaf, err := x509.ParseCertificate(firstBlock(certPEM, "CERTIFICATE"))
	if err != nil || h.algorithms.find(int(leaf.PublicKeyAlgorithm)) == nil && !hasExpandedKey(leaf, keyPEM) {
		return pair, false, nil
	}
	pair, err = certpath.Builtin().KeyPair(certPEM, keyPEM, nil)
	return pair, true, err
}

// hasExpandedKey reports whether a post-quantum leaf's key is in a form that crypto/x509
// refuses. Go 1.27 reads only ML-DSA's seed, and OpenSSL writes the expanded key too.
func hasExpandedKey(leaf *x509.Certificate, keyPEM []byte) bool {
	if scheme := certpath.Builtin().SchemeOf(leaf.PublicKey); scheme == nil || !scheme.PostQuantum() {
		return false
	}
	der := firstBlock(keyPEM, "PRIVATE KEY")
	_, err := x509.ParsePKCS8PrivateKey(der)
	return der != nil && err != nil
}

// firstBlock returns the content of the first PEM block with the label, or nil.
func firstBlock(text []byte, label string) []byte {
	blocks, _ := pemfile.Blocks(text) // whoever loads the pair reports any damage
	for _, block := range blocks {
		if block.Type == label {
			return block.Bytes
		}
	}
	return nil
}

// Schemes is behind both SupportsCertificate methods. It returns nil for a key that crypto/tls knows.
func (h *hooks) Schemes(version uint16, key any) []tls.SignatureScheme {
	a := h.algorithms.find(key)
	if a == nil || version < tls.VersionTLS13 {
		return nil
	}
	return []tls.SignatureScheme{a.CodePoint()}
}
