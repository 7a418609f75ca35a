package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go/http3"
	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/internal/tunnel"
	"github.com/hybridtls/hybridtls/tlsext"
)

type connectFlags struct {
	tlsFlags
	ca                          []string
	serverName, listen          string
	insecure, reconnect, asJSON bool
}

func newConnectCommand() *cobra.Command {
	f := new(connectFlags)
	cmd := &cobra.Command{
		Use:   "connect HOST:PORT",
		Short: "Connect to a server, and report what was negotiated",
		Long: `Connect to a server, print what was negotiated on stderr, and pipe stdin and stdout.
Over HTTP/3, where there is no one stream to pipe, it fetches "/".

With --json it ends after the handshake and prints the report. With --listen it is
the near end of a tunnel to "hybridtls serve --forward": SIGHUP then reloads the
certificates, and SIGTERM lets open connections finish.`,
		Example: `  hybridtls connect example.com:443 --json
  hybridtls connect localhost:8443 --ca root.pem --require all
  hybridtls connect db.example:8443 --ca root.pem --cert client.pem --key client.key --listen 127.0.0.1:5432`,
		Args: arguments("HOST:PORT"),
		RunE: f.run,
	}
	f.add(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.ca, "ca", nil, "`FILE` of trusted roots and any revocation lists, in place of the system's roots")
	flags.StringVar(&f.serverName, "servername", "", "`NAME` to ask for and to verify, in place of HOST")
	flags.BoolVar(&f.insecure, "insecure", false, "do not verify the server's certificate")
	flags.BoolVar(&f.quic, "quic", false, "connect over QUIC")
	flags.BoolVar(&f.reconnect, "reconnect", false, "connect again with the first connection's ticket, and report the second")
	flags.BoolVar(&f.asJSON, "json", false, "end after the handshake, and print its report as JSON")
	flags.StringVar(&f.listen, "listen", "", "take plain TCP connections at `ADDR`, and tunnel each to the server")
	for _, verifying := range []string{"ca", "crl", "crl-all"} {
		cmd.MarkFlagsMutuallyExclusive(verifying, "insecure")
	}
	cmd.MarkFlagsMutuallyExclusive("listen", "json")
	cmd.MarkFlagsMutuallyExclusive("listen", "reconnect")
	return cmd
}

func (f *connectFlags) clientSource(cmd *cobra.Command, addr string) (*tunnel.Source, error) {
	source, err := f.source(cmd, f.ca)
	if err != nil {
		return nil, err
	}
	source.IsClient = true
	source.Host, _, _ = net.SplitHostPort(addr)
	config := source.Template
	config.ServerName, config.InsecureSkipVerify = f.serverName, f.insecure
	if f.quic && f.alpn == nil {
		config.NextProtos = []string{http3.NextProtoH3, tunnelProtocol}
		if f.listen != "" {
			config.NextProtos = []string{tunnelProtocol}
		}
	}
	return source, nil
}

func (f *connectFlags) run(cmd *cobra.Command, args []string) error {
	if err := checkAddress(args[0]); err != nil {
		return err
	}
	if len(f.certs) > 1 {
		return usageErrorf("connect takes one --cert")
	}
	source, err := f.clientSource(cmd, args[0])
	if err != nil {
		return err
	}
	c := &client{addr: args[0], quic: f.quic, timeout: f.timeout}
	if f.listen != "" {
		return f.runTunnel(cmd, *c, source)
	}
	credentials, err := source.Load()
	if err != nil {
		return err
	}
	c.options = credentials.Options
	l, err := f.handshake(cmd, c, credentials.Config)
	defer l.close()
	if f.asJSON && l.report.Transport != "" {
		if err != nil {
			l.report.Error, l.report.PostQuantumKeyExchange, l.report.PostQuantumAuthentication = err.Error(), false, false
		}
		err = errors.Join(err, printJSON(cmd.OutOrStdout(), l.report))
	}
	if err != nil || f.asJSON {
		return err
	}
	printTable(cmd.ErrOrStderr(), reportRows(l.report))
	if l.quic != nil && l.report.ALPN == http3.NextProtoH3 {
		return fetchOverHTTP3(cmd.Context(), l, c.addr, cmd.OutOrStdout())
	}
	return pipeStdio(cmd, l)
}

// ticketWait is how long --reconnect waits for a ticket, beyond the server's verdict.
const ticketWait = 2 * time.Second

// handshake returns the link to report on.
func (f *connectFlags) handshake(cmd *cobra.Command, c *client, config *tls.Config) (link, error) {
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
	l, err := c.dial(cmd.Context(), config)
	if err == nil && f.reconnect {
		if err := l.linger(cache.stored, verdictWait(l.report)+ticketWait); err != nil {
			return l, err
		}
		l.close()
		asked.Store(false)
		l, err = c.dial(cmd.Context(), config)
		if err == nil && !l.report.Resumed {
			fmt.Fprintln(cmd.ErrOrStderr(), "note: the server sent no ticket, or did not accept it")
		}
	}
	// In TLS 1.3 a client finishes before the server has judged its certificate.
	if err == nil && f.asJSON && asked.Load() {
		err = l.linger(cache.stored, verdictWait(l.report))
	}
	return l, err
}

// verdictWait allows for a round trip, which is less than the handshake took.
func verdictWait(r tlsext.Report) time.Duration {
	return 500*time.Millisecond + time.Duration(2*r.DurationMS*float64(time.Millisecond))
}

// pipeStdio ends when the server has closed its side.
func pipeStdio(cmd *cobra.Command, l link) error {
	stream, err := l.stream(cmd.Context())
	if err != nil {
		return err
	}
	go func() {
		io.Copy(stream, cmd.InOrStdin()) // a failure to send shows in what is read
		stream.CloseWrite()
	}()
	_, err = io.Copy(cmd.OutOrStdout(), stream)
	return err
}

func fetchOverHTTP3(ctx context.Context, l link, addr string, out io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+addr+"/", nil)
	if err != nil {
		return err
	}
	response, err := new(http3.Transport).NewClientConn(l.quic).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(out, response.Body)
	return err
}
