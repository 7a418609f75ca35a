// Endpoints runs both ends of the matrix's handshakes, in whichever way it was built.
// It reads each [trial.Request] from stdin, and prints a [trial.Result] for each of its paths.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/hybridtls/hybridtls/internal/testing/must"
	"github.com/hybridtls/hybridtls/interop/matrix/internal/trial"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/tlsext"
)

func main() {
	for in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); in.More(); {
		var request trial.Request
		must.Must(0, in.Decode(&request))
		own := must.Must(pki.Builtin().LoadKeyPair(filepath.Join(request.Dir, trial.Own), filepath.Join(request.Dir, trial.Own)))
		peer := tls.Certificate{PrivateKey: must.Must(must.Must(pki.Builtin().ReadFile(filepath.Join(request.Dir, trial.PeerKey))).PrivateKey(nil))}
		for _, cert := range must.Must(must.Must(pki.Builtin().ReadFile(filepath.Join(request.Dir, trial.Peer))).Certificates()) {
			peer.Certificate = append(peer.Certificate, cert.Raw)
		}
		var results []trial.Result
		for _, path := range request.Paths {
			results = append(results, trial.Result{
				Fresh:     newMeeting(request, path, own, peer).run(false),
				Returning: newMeeting(request, path, own, peer).run(true),
			})
		}
		must.Must(0, out.Encode(results))
	}
}

// A meeting is a side that judges and its peer, with one clock and their sessions.
type meeting struct {
	trial.Request
	trial.Path
	template, peer *tls.Config
	later          atomic.Bool

	watcher *pki.Watcher
	watched *tls.Config
}

func newMeeting(request trial.Request, path trial.Path, own, peer tls.Certificate) *meeting {
	m := &meeting{Request: request, Path: path}
	config := func() *tls.Config {
		c := &tls.Config{ServerName: trial.Host, NextProtos: []string{"matrix"}, ClientSessionCache: tls.NewLRUClientSessionCache(4), Time: m.now}
		if c.SetSessionTicketKeys([][32]byte{{1}}); path.Stack == trial.Ours12 || path.Stack == trial.Std12 {
			c.MaxVersion = tls.VersionTLS12
		}
		return c
	}
	m.template, m.peer = config(), config()
	if m.IsClient {
		m.peer.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &peer, nil }
	} else {
		m.template.Certificates, m.template.ClientAuth = []tls.Certificate{own}, tls.RequireAndVerifyClientCert
		m.peer.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &peer, nil }
		m.peer.InsecureSkipVerify = true
	}
	return m
}

func (m *meeting) now() time.Time {
	if m.later.Load() {
		return m.At
	}
	return time.Now()
}

func (m *meeting) run(returning bool) trial.Outcome {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if returning {
		if lax, err := m.configure(ctx, trial.LaxRoots); err == nil {
			m.connect(lax)
		}
	}
	judging, err := m.configure(ctx, trial.Roots, trial.Lists)
	if err != nil {
		return trial.Outcome{Err: "no config: " + err.Error()}
	}
	m.later.Store(true)
	return m.connect(judging)
}

func (m *meeting) connect(judging end) (o trial.Outcome) {
	client, server := judging, end{config: m.peer, options: []tlsext.Option{}}
	if !m.IsClient {
		client, server = server, client
	}
	exchange := overTCP
	if m.Stack == trial.QUIC {
		exchange = overQUIC
	}
	if err := exchange(client, server, &o); err != nil {
		o.Err = err.Error()
	}
	return o
}

// An end runs on tlsext or quicext, unless its options are nil.
type end struct {
	config  *tls.Config
	options []tlsext.Option
}

// configure sets up the side that judges, with the files that exist among those named.
func (m *meeting) configure(ctx context.Context, names ...string) (e end, err error) {
	var content []byte
	for _, name := range names {
		text, _ := os.ReadFile(filepath.Join(m.Dir, name))
		content = append(content, text...)
	}
	files := pki.TrustFiles{Roots: []string{filepath.Join(m.Dir, "in-force.pem")}, Warn: func(error) {}}
	must.Must(0, os.WriteFile(files.Roots[0], content, 0o600))
	if m.NamePurpose {
		files.Purpose = map[bool]x509.ExtKeyUsage{true: x509.ExtKeyUsageServerAuth, false: x509.ExtKeyUsageClientAuth}[m.IsClient]
	}
	trust := must.Must(pki.Builtin().ReadTrust(files))
	if m.ClonePool {
		trust.Pool = trust.Pool.Clone()
	}
	e.config = m.template.Clone()
	e.config.RootCAs, e.config.ClientCAs = trust.Pool, trust.Pool
	options := []tlsext.Option{}
	if trust.CRLs != nil {
		options = append(options, tlsext.WithCRLs(trust.CRLs...))
	}
	if m.PartialLists {
		options = append(options, tlsext.WithPartialCRLs())
	}
	if m.Stack == trial.Ours || m.Stack == trial.Ours12 {
		e.options = []tlsext.Option{}
	}

	switch m.Setup {
	case trial.WithOptions:
		e.options = options
	case trial.EitherRole:
		e.config, err = tlsext.Config(e.config, options...)
	case trial.Guarded, trial.LostEarly, trial.LostLate:
		guard := map[bool]guard{true: tlsext.ClientConfig, false: tlsext.ServerConfig}[m.IsClient]
		e.config, err = guard(e.config, options...)
		if err == nil && m.Setup == trial.LostEarly {
			e.config.VerifyPeerCertificate = func([][]byte, [][]*x509.Certificate) error { return nil }
		} else if err == nil && m.Setup == trial.LostLate {
			e.config.VerifyConnection = func(tls.ConnectionState) error { return nil }
		}
	case trial.Watched:
		e.config, err = m.watch(ctx, files)
	case trial.Unaware:
		pool := x509.NewCertPool()
		pool.AppendCertsFromPEM(content)
		e.config.RootCAs, e.config.ClientCAs = pool, pool
	case trial.UnderRules:
		if m.RulesVerify {
			e.config.RootCAs, e.config.ClientCAs, e.config.InsecureSkipVerify = nil, nil, true
			e.config.ClientAuth = min(e.config.ClientAuth, tls.RequireAnyClientCert)
		}
	}
	if err == nil && m.Stack == trial.QUIC { // now, while the lists are current
		e.config, err = e.forQUIC(m.IsClient)
		e.options = nil
	}
	return e, err
}

type guard func(*tls.Config, ...tlsext.Option) (*tls.Config, error)

// watch returns the same config each time, after a reload.
func (m *meeting) watch(ctx context.Context, files pki.TrustFiles) (_ *tls.Config, err error) {
	if m.watcher != nil {
		return m.watched, m.watcher.Reload()
	}
	m.watcher, err = pki.Watch(ctx, pki.WatchOptions{
		Roots: files.Roots, Purpose: files.Purpose, Warn: files.Warn, PartialCRLs: m.PartialLists, Interval: time.Hour,
	})
	if err != nil {
		return nil, err
	}
	if m.watched = m.watcher.ServerConfig(m.template); m.IsClient {
		m.watched = m.watcher.ClientConfig(m.template)
	}
	return m.watched, nil
}

// forQUIC returns the config to give to quic-go.
func (e end) forQUIC(isClient bool) (*tls.Config, error) {
	if e.options == nil {
		return e.config, nil
	}
	return map[bool]guard{true: quicext.ClientConfig, false: quicext.ServerConfig}[isClient](e.config, e.options...)
}
