package main

import (
	"crypto/tls"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/daemon"
	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/tunnel"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/reload"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/sig/mldsa"
)

type serveFlags struct {
	tlsFlags
	daemonFlags
	forward                  string
	clientCA, allow, echKeys []string
	proxyProtocol            bool
}

func newServeCommand() *cobra.Command {
	f := new(serveFlags)
	cmd := &cobra.Command{
		Use:   "serve --listen ADDR",
		Short: "Serve each connection's report over HTTP, or forward to a backend",
		Long: `Answer HTTP with the report of the connection: a page for a browser, and JSON for
anything else. With --forward, pipe each connection to a backend instead.

Give --cert and --key once for each chain, and each client gets the best one that it can
verify. Without them the server makes temporary ones, which no client trusts.

Each connection logs one line. Files that change are reloaded within seconds, or at
once on SIGHUP, and the connections of clients that are now refused are reset. A file
that cannot work keeps its old contents. SIGTERM lets open connections finish.

An ADDR is HOST:PORT, or unix:PATH for a Unix socket. A socket from systemd needs no --listen.`,
		Example: `  hybridtls serve --listen :8443
  hybridtls serve --listen :8443 --cert falcon.pem --key falcon.key --cert ecdsa.pem --key ecdsa.key
  hybridtls serve --listen :8443 --cert server.pem --key server.key --client-ca root.pem --require all --forward 127.0.0.1:5432
  hybridtls serve --listen :8443 --cert server.pem --key server.key --client-ca root.pem --crl root.crl --allow '*.web.example' --forward unix:/run/app.sock --status 127.0.0.1:9090`,
		Args: arguments(),
		RunE: f.run,
	}
	f.add(cmd)
	f.mcEliece.addForServer(cmd)
	f.addTo(cmd, "`ADDR` to listen on; port 0 picks one")
	flags := cmd.Flags()
	flags.StringArrayVar(&f.clientCA, "client-ca", nil, "require client certificates from the roots in `FILE`, which may hold revocation lists too")
	flags.BoolVar(&f.quic, "quic", false, "also serve QUIC, on the same port")
	flags.StringVar(&f.forward, "forward", "", "pipe each connection to the backend at `ADDR`")
	flags.StringArrayVar(&f.allow, "allow", nil, "admit only clients with this `NAME`: a DNS name, *.DOMAIN, an address, an e-mail address, a URI or cn:NAME; may be repeated")
	flags.BoolVar(&f.proxyProtocol, "proxy-protocol", false, "tell the backend the client's address and name, with version 2 of the PROXY protocol")
	flags.StringArrayVar(&f.echKeys, "ech-key", nil, "accept hellos that are encrypted to the key in `FILE`; repeat it for older keys")
	return cmd
}

func (f *serveFlags) run(cmd *cobra.Command, _ []string) error {
	return f.withRunner(cmd, f.quic, func(d *runner) (err error) {
		backend := tunnel.Backend{ProxyProtocol: f.proxyProtocol, AllowBareFIN: f.bareFIN}
		forwards := cmd.Flags().Changed("forward")
		switch {
		case len(f.clientCA) == 0 && (f.crls != nil || f.crlAll || f.crlPartial || f.allow != nil):
			err = usageErrorf("--allow, --crl, --crl-all and --crl-partial need --client-ca")
		case forwards:
			backend.Address, err = parseAddress("forward", f.forward)
		case f.alpn != nil || f.proxyProtocol || f.bareFIN:
			err = usageErrorf("--alpn, --proxy-protocol and --allow-bare-fin need --forward: without it the server speaks HTTP")
		}
		if err == nil && forwards && len(f.clientCA) == 0 {
			err = d.checkExposure("anyone who reaches it would get to the backend; give --client-ca")
		}
		if err != nil {
			return err
		}
		source, err := f.serverSource(cmd)
		if err != nil {
			return err
		}
		if len(f.certs) == 0 {
			d.notes = append(d.notes, "note: the certificate is temporary, and no client trusts it; make one with hybridtls cert new")
		}
		return d.run(cmd.Context(), source, &f.tlsFlags, func() error {
			if forwards {
				return d.Forward(d.Stream, d.Datagram, backend)
			}
			return d.ServeHTTP(d.Stream, d.Datagram, http.HandlerFunc(serveReport))
		})
	})
}

func (f *serveFlags) serverSource(cmd *cobra.Command) (*daemon.Source, error) {
	source, err := f.source(cmd, f.clientCA)
	if err != nil {
		return nil, err
	}
	source.ECHKeyFiles = f.echKeys
	if source.Allow, err = judge.ParseNames(f.allow); err != nil {
		return nil, usageErrorf("--allow: %w", err)
	}
	if len(f.certs) == 0 {
		source.Pairs, err = f.temporaryChains()
	}
	return source, err
}

// temporaryChains returns one for each named scheme. By default that is
// ECDSA, which every client knows, and Falcon wherever it can be served.
func (f *serveFlags) temporaryChains() (chains []reload.Pair, err error) {
	schemes, err := lookupAll("schemes", f.schemes, lookupScheme, sig.Scheme.Name)
	if err != nil {
		return nil, err
	}
	if schemes == nil && strings.EqualFold(f.require, "cnsa2") {
		schemes = []sig.Scheme{mldsa.MLDSA87()}
	}
	if schemes == nil {
		schemes = []sig.Scheme{sig.ECDSAP256()}
		if !f.quic || quicext.Hooked() || f.require == "all" {
			schemes = slices.Insert(schemes, 0, sig.Scheme(falcon.Falcon512()))
		}
	}
	for _, scheme := range schemes {
		h, err := pki.NewHierarchy(pki.HierarchyOptions{Scheme: scheme})
		if err != nil {
			return nil, err
		}
		chains = append(chains, reload.Pair{Name: "temporary " + scheme.Name(), Load: func() (tls.Certificate, error) { return h.Server, nil }})
	}
	return chains, nil
}
