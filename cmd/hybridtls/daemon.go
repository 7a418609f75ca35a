package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/daemon"
	"github.com/hybridtls/hybridtls/cmd/hybridtls/internal/tunnel"
)

// daemonFlags are what serve and connect --listen have in common.
type daemonFlags struct {
	listen, status, logFormat string
	maxConns                  int
	idleTimeout               time.Duration
	public, check             bool
}

// listenerFlags mean nothing without --listen.
var listenerFlags = []string{"status", "max-conns", "idle-timeout", "log-format", "public"}

func (f *daemonFlags) addTo(cmd *cobra.Command, listenUsage string) {
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "", listenUsage)
	flags.StringVar(&f.status, "status", "", "serve /healthz and /metrics over plain HTTP at `ADDR`")
	flags.IntVar(&f.maxConns, "max-conns", 0, "refuse new connections while `N` are open (default as many as there are descriptors for)")
	flags.DurationVar(&f.idleTimeout, "idle-timeout", 0, "reset a tunnel in which no byte has moved for this long (default never)")
	flags.StringVar(&f.logFormat, "log-format", "text", "`FORMAT` of the log: text or json")
	flags.BoolVar(&f.public, "public", false, "let a tunnel take connections from anyone beyond this machine")
	flags.BoolVar(&f.check, "check", false, "make the checks of a start and of a reload, and exit")
}

func parseAddress(flag, text string) (tunnel.Address, error) {
	addr, err := tunnel.ParseAddress(text)
	if err != nil {
		return addr, usageErrorf("--%s: %w", flag, err)
	}
	return addr, nil
}

// A runner runs a service under signals: SIGHUP reloads it, and SIGTERM drains it.
type runner struct {
	tunnel.Service
	daemon.Sockets
	flags          *daemonFlags
	listen, status tunnel.Address
	quic           bool

	spool   *daemon.Spool
	log     *slog.Logger
	notices io.Writer // for lines that are not part of a text log
	notes   []string  // to follow the address
	hangUps chan os.Signal
}

func isActivated() bool { return os.Getenv("LISTEN_PID") == strconv.Itoa(os.Getpid()) }

// withRunner checks the flags and calls run. Meanwhile nothing that cmd prints can block or end the process.
func (f *daemonFlags) withRunner(cmd *cobra.Command, withUDP bool, run func(*runner) error) (err error) {
	d := &runner{flags: f, quic: withUDP, hangUps: make(chan os.Signal, 1)}
	signal.Notify(d.hangUps, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE)
	if err := d.findSockets(cmd); err != nil {
		return err
	}
	if f.maxConns < 0 || f.idleTimeout < 0 {
		return usageErrorf("--max-conns and --idle-timeout cannot be negative")
	}
	format, err := lookupName("--log-format", f.logFormat, []string{"text", "json"}, func(name string) string { return name })
	if err != nil {
		return err
	}
	d.spool = daemon.NewSpool(cmd.ErrOrStderr(), format == "json")
	defer d.spool.Flush()
	d.log, d.notices = daemon.NewLogger(d.spool, format == "json"), d.spool
	slog.SetDefault(d.log)
	if cmd.SetErr(d.spool); format == "json" {
		d.notices = slog.NewLogLogger(d.log.Handler(), slog.LevelInfo).Writer()
		cmd.SetErr(slog.NewLogLogger(d.log.Handler(), slog.LevelWarn).Writer())
	}
	return run(d)
}

// findSockets takes those that systemd has passed, and the addresses of the others.
func (d *runner) findSockets(cmd *cobra.Command) (err error) {
	if d.Sockets, err = daemon.Activated(); err != nil {
		return err
	}
	switch given := cmd.Flags().Changed("listen"); {
	case d.Stream != nil && d.quic != (d.Datagram != nil), d.Stream == nil && d.Datagram != nil:
		return usageErrorf("a socket unit needs ListenStream, and ListenDatagram exactly if it is for serve --quic")
	case d.Stream == nil && !given:
		return usageErrorf("missing the flag --listen")
	case given:
		if d.listen, err = parseAddress("listen", d.flags.listen); err != nil {
			return err
		}
	}
	if d.Stream != nil && d.listen.Name != "" {
		d.notes = append(d.notes, "note: that is systemd's socket, in the place of --listen")
	}
	if d.quic && d.listen.Network == "unix" {
		return usageErrorf("--quic cannot listen on a Unix socket")
	}
	if cmd.Flags().Changed("status") {
		d.status, err = parseAddress("status", d.flags.status)
	}
	return err
}

// checkExposure fails if others could reach the listener, unless that has been asked for.
func (d *runner) checkExposure(danger string) (err error) {
	var addr net.Addr
	if d.Stream != nil {
		addr = d.Stream.Addr()
	} else if addr, err = d.listen.Resolve(); err != nil {
		return err
	} else {
		d.listen.Name = addr.String() // so that a second look-up cannot differ
	}
	if d.flags.public || tunnel.IsLocal(addr) {
		return nil
	}
	return usageErrorf("%s is open beyond this machine, and %s, or add --public", addr, danger)
}

// open opens the sockets that systemd has not.
func (d *runner) open() (err error) {
	switch {
	case d.Stream != nil:
	case d.quic:
		d.Stream, d.Datagram, err = d.listen.ListenWithUDP()
	default:
		d.Stream, err = d.listen.Listen()
	}
	if err == nil && d.Status == nil && d.status.Network != "" {
		if d.Status, err = d.status.Listen(); err != nil {
			d.Stream.Close()
			err = fmt.Errorf("--status: %w", err)
		}
	}
	return err
}

// run loads the source and calls start. It returns when the listeners have drained, or one has failed.
func (d *runner) run(ctx context.Context, source *daemon.Source, f *tlsFlags, start func() error) (err error) {
	limits := daemon.Limits{Handshake: f.timeout, Idle: d.flags.idleTimeout, Conns: d.flags.maxConns}
	if d.Service.Service, err = daemon.NewService(source, limits, d.log); err != nil {
		return err
	}
	if d.Spool = d.spool; d.flags.check {
		return d.Borne
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := d.open(); err != nil {
		return err
	}
	if err := start(); err != nil {
		return err
	}
	if d.Status != nil {
		d.ServeStatus(d.Status)
		d.notes = append(d.notes, "status on "+d.Status.Addr().String())
	}
	fmt.Fprintln(d.notices, "listening on", d.Stream.Addr())
	for _, note := range d.notes {
		fmt.Fprintln(d.notices, note)
	}
	err = d.Run(ctx, d.hangUps)
	stop() // a second one ends the process at once
	if d.Drain(f.drain); err != nil {
		d.log.Error("a listener has failed", "error", err)
		return errReported
	}
	return nil
}
