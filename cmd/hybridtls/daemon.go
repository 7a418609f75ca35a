package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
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
}

// listenerFlags mean nothing without --listen.
var listenerFlags = []string{"status", "max-conns", "idle-timeout", "log-format"}

func (f *daemonFlags) addTo(cmd *cobra.Command, listenUsage string) {
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "", listenUsage)
	flags.StringVar(&f.status, "status", "", "serve /healthz and /metrics over plain HTTP at `ADDR`")
	flags.IntVar(&f.maxConns, "max-conns", 0, "refuse new connections while `N` are open (default as many as there are descriptors for)")
	flags.DurationVar(&f.idleTimeout, "idle-timeout", 0, "reset a tunnel in which no byte has moved for this long (default never)")
	flags.StringVar(&f.logFormat, "log-format", "text", "`FORMAT` of the log: text or json")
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
	flags          *daemonFlags
	listen, status tunnel.Address
	log            *slog.Logger
	notices        io.Writer // for lines that are not part of a text log
}

// newRunner checks the flags. For a log in JSON, it makes all that cmd prints a part of that.
func (f *daemonFlags) newRunner(cmd *cobra.Command) (d *runner, err error) {
	d = &runner{flags: f, notices: cmd.ErrOrStderr()}
	if d.listen, err = parseAddress("listen", f.listen); err != nil {
		return nil, err
	}
	if cmd.Flags().Changed("status") {
		if d.status, err = parseAddress("status", f.status); err != nil {
			return nil, err
		}
	}
	if f.maxConns < 0 || f.idleTimeout < 0 {
		return nil, usageErrorf("--max-conns and --idle-timeout cannot be negative")
	}
	format, err := lookupName("--log-format", f.logFormat, []string{"text", "json"}, func(name string) string { return name })
	if err != nil {
		return nil, err
	}
	d.log = daemon.NewLogger(cmd.ErrOrStderr(), format == "json")
	if format == "json" {
		slog.SetDefault(d.log)
		d.notices = slog.NewLogLogger(d.log.Handler(), slog.LevelInfo).Writer()
		cmd.SetErr(slog.NewLogLogger(d.log.Handler(), slog.LevelWarn).Writer())
	}
	return d, nil
}

func (d *runner) load(source *daemon.Source, timeout time.Duration) (err error) {
	limits := daemon.Limits{Handshake: timeout, Idle: d.flags.idleTimeout, Conns: d.flags.maxConns}
	d.Service.Service, err = daemon.NewService(source, limits, d.log)
	return err
}

// run announces addr and the notes, and returns when the listeners have drained or one has failed.
func (d *runner) run(ctx context.Context, addr net.Addr, drainLimit time.Duration, notes ...string) error {
	defer d.Drain(drainLimit)
	if d.status.Network != "" {
		listener, err := d.status.Listen()
		if err != nil {
			return fmt.Errorf("--status: %w", err)
		}
		d.ServeStatus(listener)
		notes = append(notes, "status on "+listener.Addr().String())
	}
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop() // a second one ends the process at once
	fmt.Fprintln(d.notices, "listening on", addr)
	for _, note := range notes {
		fmt.Fprintln(d.notices, note)
	}
	return d.Run(ctx, hangUps)
}
