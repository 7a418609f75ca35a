package pki

import (
	"cmp"
	"crypto/tls"
	"sync/atomic"

	"github.com/hybridtls/hybridtls/internal/reload"
	"github.com/hybridtls/hybridtls/internal/stdtls/handover"
)

// ServerConfig returns a config in which each handshake gets the files then in use,
// and all else from template, which may be nil, or from the config that its
// GetConfigForClient returns. If there are roots, clients need a certificate unless
// the template has another ClientAuth. Each handshake uses a copy of the template,
// so set NextProtos there and not in the result.
func (w *Watcher) ServerConfig(template *tls.Config) *tls.Config {
	template = cmp.Or(template, new(tls.Config)).Clone()
	type built struct {
		template *tls.Config
		files    *reload.Credentials
		config   *tls.Config
	}
	var last atomic.Pointer[built] // the engine keeps its work on a config for as long as that lives
	current := func(template *tls.Config) *tls.Config {
		b := last.Load()
		if files := w.store.Current().Credentials; b == nil || b.files != files || b.template != template {
			b = &built{template, files, withPair(template, files)}
			if files.Pool != nil {
				b.config.ClientCAs = files.Pool
				b.config.ClientAuth = cmp.Or(template.ClientAuth, tls.RequireAndVerifyClientCert)
			}
			last.Store(b)
		}
		return b.config
	}
	config := current(template).Clone()
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (chosen *tls.Config, err error) {
		if template.GetConfigForClient != nil {
			if chosen, err = template.GetConfigForClient(hello); err != nil {
				return nil, err
			}
		}
		return current(cmp.Or(chosen, template)), nil
	}
	return w.follow(config, false)
}

// ClientConfig returns a config with the files in use, and all else from template,
// which may be nil. It follows new certificates and lists, and stops trusting a root
// that has been removed. Only a later call's config trusts a root that has been added.
func (w *Watcher) ClientConfig(template *tls.Config) *tls.Config {
	files := w.store.Current().Credentials
	config := withPair(cmp.Or(template, new(tls.Config)), files)
	config.RootCAs = cmp.Or(files.Pool, config.RootCAs)
	if pairOf(files) != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return w.Certificate(), nil }
	}
	return w.follow(config, true)
}

func withPair(template *tls.Config, files *reload.Credentials) *tls.Config {
	config := template.Clone()
	if pair := pairOf(files); pair != nil {
		config.Certificates = []tls.Certificate{*pair}
	}
	return config
}

// follow puts the judge into the config itself, so that no option can be forgotten.
func (w *Watcher) follow(config *tls.Config, isClient bool) *tls.Config {
	if w.options == nil {
		return config
	}
	return handover.Follow(config, isClient, w.options)
}
