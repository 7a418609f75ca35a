package main

import (
	"crypto/tls"
	"net"
	"slices"

	"github.com/quic-go/quic-go/http3"
	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/internal/tunnel"
	"github.com/hybridtls/hybridtls/pki"
	"github.com/hybridtls/hybridtls/quicext"
	"github.com/hybridtls/hybridtls/sig"
	"github.com/hybridtls/hybridtls/sig/falcon"
	"github.com/hybridtls/hybridtls/tlsext"
)

type serveFlags struct {
	tlsFlags
	listen, forward string
	clientCA        []string
}

func newServeCommand() *cobra.Command {
	f := new(serveFlags)
	cmd := &cobra.Command{
		Use:   "serve --listen ADDR",
		Short: "Serve each connection's report over HTTP, or forward to a backend",
		Long: `Answer HTTP with the report of the connection: a page for a browser, and JSON for
anything else. With --forward, pipe each connection to a TCP backend instead.

Give --cert and --key once for each chain, and each client gets the best one that it can
verify. Without them the server makes temporary ones, which no client trusts.

Each connection logs one line. SIGHUP reloads the certificates and keeps the old ones
if that fails. SIGTERM lets open connections finish.`,
		Example: `  hybridtls serve --listen :8443
  hybridtls serve --listen :8443 --cert falcon.pem --key falcon.key --cert ecdsa.pem --key ecdsa.key
  hybridtls serve --listen :8443 --cert server.pem --key server.key --client-ca root.pem --require all --forward 127.0.0.1:5432`,
		Args: arguments(),
		RunE: f.run,
	}
	f.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "", "`ADDR` to listen on; port 0 picks one")
	flags.StringArrayVar(&f.clientCA, "client-ca", nil, "require client certificates from the roots in `FILE`, which may hold revocation lists too")
	flags.BoolVar(&f.quic, "quic", false, "also serve QUIC, on the same port")
	flags.StringVar(&f.forward, "forward", "", "pipe each connection to the TCP backend at `ADDR`")
	cmd.MarkFlagRequired("listen")
	return cmd
}

func (f *serveFlags) run(cmd *cobra.Command, _ []string) error {
	if err := checkAddress(f.listen); err != nil {
		return err
	}
	if cmd.Flags().Changed("forward") {
		if err := checkAddress(f.forward); err != nil {
			return err
		}
	} else if f.alpn != nil {
		return usageErrorf("--alpn needs --forward: without it the server speaks HTTP")
	}
	if len(f.clientCA) == 0 && (f.crls != nil || f.crlAll) {
		return usageErrorf("--crl and --crl-all need --client-ca")
	}
	source, err := f.source(cmd, f.clientCA)
	if err != nil {
		return err
	}
	if len(f.certs) == 0 {
		temporary, err := f.temporaryChains()
		if err != nil {
			return err
		}
		source.Chains = func() ([]tunnel.Chain, error) { return temporary, nil }
	}
	d, err := newDaemon(cmd.ErrOrStderr(), source)
	if err != nil {
		return err
	}
	tcp, udp, err := listenBoth(f.listen, f.quic)
	if err != nil {
		return err
	}
	if err := f.start(d, tcp, udp, append(d.keeper.ServerOptions(), tlsext.WithObserver(d.logHandshake))); err != nil {
		return err
	}
	if len(f.certs) == 0 {
		d.note = "note: the certificate is temporary, and no client trusts it; make one with hybridtls cert new\n"
	}
	return d.run(cmd.Context(), tcp.Addr(), f.drain)
}

func (f *serveFlags) start(d *daemon, tcp net.Listener, udp net.PacketConn, options []tlsext.Option) (err error) {
	tcpProtocols, quicProtocols := []string{"h2", "http/1.1"}, []string{http3.NextProtoH3}
	if f.forward != "" {
		tcpProtocols, quicProtocols = f.alpn, []string{tunnelProtocol}
	}
	current := func(protocols []string) *tls.Config { return d.keeper.ServerConfig(protocols...) }
	var overQUIC *tls.Config
	if udp != nil {
		if overQUIC, err = quicext.ServerConfig(current(quicProtocols), options...); err != nil {
			return err
		}
	}
	if f.forward == "" {
		startHTTP(d, tcp, current(tcpProtocols), udp, overQUIC, f.timeout, options)
		return nil
	}
	forwarder := forwarder{d, f.forward, f.timeout}
	d.startTCP(tlsext.NewListener(tcp, current(tcpProtocols), options...), forwarder.serveTCP)
	if udp != nil {
		return forwarder.startQUIC(udp, overQUIC)
	}
	return nil
}

// temporaryChains returns one for each named scheme. By default that is
// ECDSA, which every client knows, and Falcon wherever it can be served.
func (f *serveFlags) temporaryChains() (chains []tunnel.Chain, err error) {
	schemes, err := lookupAll("schemes", f.schemes, lookupScheme, sig.Scheme.Name)
	if err != nil {
		return nil, err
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
		chains = append(chains, tunnel.Chain{File: "temporary " + scheme.Name(), Certificate: h.Server})
	}
	return chains, nil
}

// listenBoth opens a TCP port and, if asked, the same port for UDP.
func listenBoth(addr string, withUDP bool) (tcp net.Listener, udp net.PacketConn, err error) {
	host, port, _ := net.SplitHostPort(addr)
	for tries := 10; ; tries-- {
		if tcp, err = net.Listen("tcp", addr); err != nil || !withUDP {
			return tcp, nil, err
		}
		_, chosen, _ := net.SplitHostPort(tcp.Addr().String())
		if udp, err = net.ListenPacket("udp", net.JoinHostPort(host, chosen)); err == nil {
			return tcp, udp, nil
		}
		tcp.Close()
		if port != "0" || tries == 1 {
			return nil, nil, err
		}
	}
}
