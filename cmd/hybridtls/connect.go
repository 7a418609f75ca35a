package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/quic-go/quic-go/http3"
	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/daemon"
	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/tunnel"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
	"github.com/hybridtls/hybridtls/internal/starttls"
	"github.com/hybridtls/hybridtls/tlsext"
)

type connectFlags struct {
	tlsFlags
	daemonFlags
	ca, spareAnchors            []string
	serverName, echConfig       string
	startTLS, proxy             string
	helloSize                   int
	insecure, reconnect, asJSON bool
}

func newConnectCommand() *cobra.Command {
	f := new(connectFlags)
	cmd := &cobra.Command{
		Use:   "connect HOST:PORT",
		Short: "Connect to a server, and report what was negotiated",
		Long: `Connect to a server, print what was negotiated on stderr, and pipe stdin and stdout.
Over HTTP/3, where there is no one stream to pipe, it fetches "/", and input is an error.
It ends when both directions have, and with status 0 only if both were complete.

With --json it ends after the handshake and prints the report. With --listen it is
the near end of a tunnel to "hybridtls serve --forward": it then reloads files that
change, at once on SIGHUP, and SIGTERM lets open connections finish.`,
		Example: `  hybridtls connect example.com:443 --json
  hybridtls connect mail.example:25 --starttls smtp
  hybridtls connect localhost:8443 --ca root.pem --require all
  hybridtls connect db.example:8443 --ca root.pem --cert client.pem --key client.key --listen 127.0.0.1:5432`,
		Args: arguments("HOST:PORT"),
		RunE: f.run,
	}
	f.add(cmd)
	f.mcEliece.addForClient(cmd)
	f.addTo(cmd, "take plain connections at `ADDR`, which may be unix:PATH, and tunnel each to the server")
	flags := cmd.Flags()
	flags.StringArrayVar(&f.ca, "ca", nil, "`FILE` of trusted roots and any revocation lists, in place of the system's roots")
	flags.StringVar(&f.serverName, "servername", "", "`NAME` to ask for and to verify, in place of HOST")
	flags.BoolVar(&f.insecure, "insecure", false, "do not verify the server's certificate")
	flags.BoolVar(&f.quic, "quic", false, "connect over QUIC")
	flags.StringVar(&f.startTLS, "starttls", "", "ask for TLS in `PROTOCOL` first: smtp, imap, pop3, ldap, postgres or mysql")
	flags.StringSliceVar(&f.spareAnchors, "spare-trust-anchor", nil, "`IDS` of roots that are named only on a second dial, to a server that lists them and whose chain has failed")
	addProxyFlag(cmd, &f.proxy)
	flags.IntVar(&f.helloSize, "hello-size", 0, "pad the hello on QUIC to `BYTES`, so that a large chain needs no second round trip")
	flags.StringVar(&f.echConfig, "ech-config", "", "encrypt the hello to the config in `FILE`, which hides the server's name")
	flags.BoolVar(&f.reconnect, "reconnect", false, "connect again with the first connection's ticket, and report the second")
	flags.BoolVar(&f.asJSON, "json", false, "end after the handshake, and print its report as JSON")
	for _, verifying := range []string{"ca", "crl", "crl-all", "crl-partial"} {
		cmd.MarkFlagsMutuallyExclusive(verifying, "insecure")
	}
	cmd.MarkFlagsMutuallyExclusive("starttls", "quic")
	cmd.MarkFlagsMutuallyExclusive("listen", "json")
	cmd.MarkFlagsMutuallyExclusive("listen", "reconnect")
	return cmd
}

func (f *connectFlags) clientSource(cmd *cobra.Command, addr string) (*daemon.Source, error) {
	source, err := f.source(cmd, f.ca)
	if err != nil {
		return nil, err
	}
	if cmd.Flags().Changed("hello-size") {
		if !f.quic || f.helloSize < 1 || f.helloSize > settings.MaxQUICHello {
			return nil, usageErrorf("--hello-size needs --quic, and a size of 1 to %d", settings.MaxQUICHello)
		}
		source.Options = append(source.Options, tlsext.WithHelloSize(f.helloSize))
	}
	if _, err := anchor.ParseIDs(f.spareAnchors); err != nil {
		return nil, usageErrorf("--spare-trust-anchor: %w", err)
	} else if len(f.spareAnchors) > 0 {
		source.Options = append(source.Options, tlsext.WithSpareTrustAnchors(f.spareAnchors...))
	}
	if cmd.Flags().Changed("ech-config") && f.echConfig == "" { // an unset variable must not show the name
		return nil, usageErrorf("--ech-config needs a FILE")
	}
	source.IsClient, source.ECHConfigFile = true, f.echConfig
	source.Host, _, _ = net.SplitHostPort(addr)
	config := source.Template
	config.ServerName, config.InsecureSkipVerify = f.serverName, f.insecure
	if f.quic && f.alpn == nil {
		config.NextProtos = []string{http3.NextProtoH3, tunnel.Protocol}
		if f.listens(cmd) {
			config.NextProtos = []string{tunnel.Protocol}
		}
	}
	return source, nil
}

func (f *connectFlags) dialer(cmd *cobra.Command, addr string) (d tunnel.Dialer, err error) {
	d = tunnel.Dialer{Addr: addr, QUIC: f.quic, Timeout: f.timeout, AllowBareFIN: f.bareFIN}
	if d.Proxy, err = parseProxyFlag(cmd, f.proxy, f.quic); err != nil || !cmd.Flags().Changed("starttls") {
		return d, err
	}
	d.StartTLS, err = lookupName("protocol", f.startTLS, starttls.Protocols, func(p *starttls.Protocol) string { return p.Name })
	if err == nil && d.StartTLS.Greets && f.listens(cmd) {
		err = usageErrorf("--listen cannot carry %s: its clients wait for a greeting, which comes unprotected and is never passed on", d.StartTLS.Name)
	}
	return d, err
}

func (f *connectFlags) run(cmd *cobra.Command, args []string) error {
	if err := checkAddress(args[0]); err != nil {
		return err
	}
	if len(f.certs) > 1 {
		return usageErrorf("connect takes one --cert")
	}
	server, err := f.dialer(cmd, args[0])
	if err != nil {
		return err
	}
	if f.listens(cmd) {
		return f.runTunnel(cmd, server)
	}
	for _, name := range listenerFlags {
		if cmd.Flags().Changed(name) {
			return usageErrorf("--%s needs --listen", name)
		}
	}
	source, err := f.clientSource(cmd, server.Addr)
	if err != nil {
		return err
	}
	credentials, err := source.Load()
	if err != nil {
		return err
	}
	if f.check {
		return nil
	}
	l, err := f.handshake(cmd, server, credentials)
	defer func() { l.Close() }() // it may be open after an error too
	if f.asJSON && l.Report.Transport != "" {
		if err != nil {
			l.Report.Error, l.Report.PostQuantumKeyExchange, l.Report.PostQuantumAuthentication = err.Error(), false, false
		}
		err = errors.Join(err, printJSON(cmd.OutOrStdout(), l.Report))
	}
	if err != nil || f.asJSON {
		return err
	}
	printTable(cmd.ErrOrStderr(), reportRows(l.Report))
	if l.QUIC != nil && l.Report.ALPN == http3.NextProtoH3 {
		if err := fetchOverHTTP3(cmd.Context(), l, server.Addr, cmd.OutOrStdout()); err != nil {
			return err
		}
		return refuseInput(cmd.InOrStdin())
	}
	return pipeStdio(cmd, l)
}

// handshake returns the link to report on.
func (f *connectFlags) handshake(cmd *cobra.Command, server tunnel.Dialer, credentials *daemon.Credentials) (tunnel.Link, error) {
	config := credentials.Config
	var asked atomic.Bool
	choose, cache := config.GetClientCertificate, newSignalCache()
	config.ClientSessionCache = cache
	config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked.Store(true)
		if choose == nil {
			return new(tls.Certificate), nil
		}
		return choose(request)
	}
	server.ForVerdict = f.asJSON
	l, err := server.Dial(cmd.Context(), config, credentials.Options...)
	if err == nil && f.reconnect {
		if err := l.AwaitTicket(cache.stored, ticketWait(l.Report)); err != nil {
			return l, err
		}
		l.Close()
		asked.Store(false)
		// A further ticket of the first connection says nothing about the second.
		config, cache.stored = config.Clone(), make(chan struct{}, 1)
		config.ClientSessionCache = cache
		l, err = server.Dial(cmd.Context(), config, credentials.Options...)
		if err == nil && !l.Report.Resumed {
			fmt.Fprintln(cmd.ErrOrStderr(), "note: the server sent no ticket, or did not accept it")
		}
	}
	// On QUIC, a close could overtake our last flight, and the server would never finish its handshake.
	if err == nil && f.asJSON && (f.quic || asked.Load() && l.Report.Version == "TLS 1.3") {
		err = l.AwaitVerdict(cache.stored, f.timeout)
	}
	return l, err
}

// ticketWait allows for a round trip, which is less than the handshake took, and for a lost packet.
func ticketWait(r tlsext.Report) time.Duration {
	return 2500*time.Millisecond + time.Duration(2*r.DurationMS*float64(time.Millisecond))
}

// pipeStdio turns a signal into a reset, so that the server does not take a part for the whole.
func pipeStdio(cmd *cobra.Command, l tunnel.Link) error {
	signal.Ignore(syscall.SIGPIPE) // a closed stdout is then an error like any other
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return l.Pipe(ctx, tunnel.Stdio{In: cmd.InOrStdin(), Out: cmd.OutOrStdout(), Interactive: isTerminal(cmd.InOrStdin())})
}

// listens reports whether this is the near end of a tunnel.
func (f *connectFlags) listens(cmd *cobra.Command) bool {
	return cmd.Flags().Changed("listen") || isActivated() && !f.asJSON && !f.reconnect
}

func (f *connectFlags) runTunnel(cmd *cobra.Command, server tunnel.Dialer) error {
	return f.withRunner(cmd, false, func(d *runner) error {
		if err := d.checkExposure("anyone who reaches it could use this machine's identity and its way to the server; listen on loopback"); err != nil {
			return err
		}
		source, err := f.clientSource(cmd, server.Addr)
		if err != nil {
			return err
		}
		return d.run(cmd.Context(), source, &f.tlsFlags, func() error {
			d.Connect(d.Stream, server)
			return nil
		})
	})
}

func fetchOverHTTP3(ctx context.Context, l tunnel.Link, addr string, out io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+addr+"/", nil)
	if err != nil {
		return err
	}
	response, err := new(http3.Transport).NewClientConn(l.QUIC).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(out, response.Body)
	return err
}

// refuseInput fails if there is any, since it has not been sent.
func refuseInput(in io.Reader) error {
	if isTerminal(in) {
		return nil
	}
	if n, _ := io.ReadFull(in, make([]byte, 1)); n > 0 {
		return errors.New("the input was not sent, because the server speaks HTTP/3 and is not the far end of a tunnel")
	}
	return nil
}

// A signalCache tells when a ticket has arrived.
type signalCache struct {
	tls.ClientSessionCache
	stored chan struct{}
}

func newSignalCache() signalCache {
	return signalCache{tls.NewLRUClientSessionCache(1), make(chan struct{}, 1)}
}

func (c signalCache) Put(key string, session *tls.ClientSessionState) {
	c.ClientSessionCache.Put(key, session)
	if session != nil {
		select {
		case c.stored <- struct{}{}:
		default:
		}
	}
}
