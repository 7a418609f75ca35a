package pki

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"sync/atomic"
	"time"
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
		files    *snapshot
		config   *tls.Config
	}
	var last atomic.Pointer[built]
	current := func(template *tls.Config) *tls.Config {
		b := last.Load()
		if files := w.current.Load(); b == nil || b.files != files || b.template != template {
			b = &built{template, files, w.config(template, files)}
			if files.trust.Pool != nil {
				b.config.ClientCAs = files.trust.Pool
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
	return config
}

// ClientConfig returns a config with the files in use, and all else from template,
// which may be nil. It follows new certificates and lists. The roots of a client's
// config cannot change, so call this for each connection if they may.
func (w *Watcher) ClientConfig(template *tls.Config) *tls.Config {
	files := w.current.Load()
	config := w.config(cmp.Or(template, new(tls.Config)), files)
	config.RootCAs = cmp.Or(files.trust.Pool, config.RootCAs)
	if files.pair != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return w.Certificate(), nil }
	}
	return config
}

// config applies the lists in VerifyConnection, so that no option can be forgotten.
// That runs on resumed connections too.
func (w *Watcher) config(template *tls.Config, files *snapshot) *tls.Config {
	config := template.Clone()
	if files.pair != nil {
		config.Certificates = []tls.Certificate{*files.pair}
	}
	clock, next := template.Time, template.VerifyConnection
	if clock == nil {
		clock = time.Now
	}
	config.VerifyConnection = func(state tls.ConnectionState) (err error) {
		if state.VerifiedChains, err = w.unrevoked(state, clock()); err != nil || next == nil {
			return err
		}
		return next(state)
	}
	return config
}

func (w *Watcher) unrevoked(state tls.ConnectionState, now time.Time) ([][]*x509.Certificate, error) {
	trust := w.current.Load().trust
	if len(trust.CRLs) == 0 || len(state.PeerCertificates) == 0 {
		return state.VerifiedChains, nil
	}
	return w.set.Recheck(state.VerifiedChains, VerifyOptions{
		Roots: trust.Pool, Intermediates: state.PeerCertificates[1:], CurrentTime: now, CRLs: trust.CRLs,
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
}
