package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/hybridtls/hybridtls/internal/tunnel"
	"github.com/hybridtls/hybridtls/tlsext"
)

// A daemon is what serve and connect --listen share: a config that SIGHUP
// reloads, a log, and a drain on SIGTERM.
type daemon struct {
	stderr  io.Writer
	note    string // follows the announcement
	log     *slog.Logger
	keeper  *tunnel.Keeper
	failed  chan error
	drains  []func(context.Context) // each stops a listener, and waits for its connections
	signals chan os.Signal
}

func newDaemon(stderr io.Writer, source *tunnel.Source) (*daemon, error) {
	d := &daemon{
		stderr: stderr, log: slog.New(slog.NewTextHandler(stderr, nil)),
		failed: make(chan error, 2), signals: make(chan os.Signal, 4),
	}
	var err error
	d.keeper, err = tunnel.NewKeeper(source, d.log)
	return d, err
}

// logHandshake is the observer that gives each connection its line.
func (d *daemon) logHandshake(r tlsext.Report) {
	level := slog.LevelInfo
	if r.Error != "" {
		level = slog.LevelWarn
	}
	d.log.LogAttrs(context.Background(), level, "connection", r.LogValue().Group()...)
}

// start runs a listener, which drain stops.
func (d *daemon) start(serve func() error, drain func(context.Context)) {
	d.drains = append(d.drains, drain)
	go func() { d.failed <- serve() }()
}

// startTCP calls handle for each connection of listener.
func (d *daemon) startTCP(listener net.Listener, handle func(net.Conn)) {
	stopped := make(chan struct{})
	d.start(func() error {
		defer close(stopped)
		return acceptAll(listener, d.log, handle)
	}, func(ctx context.Context) {
		listener.Close()
		select {
		case <-stopped:
		case <-ctx.Done():
		}
	})
}

// run announces addr, and returns when the listeners have drained or one has failed.
func (d *daemon) run(ctx context.Context, addr net.Addr, drainLimit time.Duration) error {
	signal.Notify(d.signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	fmt.Fprintf(d.stderr, "listening on %s\n%s", addr, d.note)
	go d.keeper.WarnDaily(ctx)
	err := d.waitForStop(ctx)
	signal.Reset(os.Interrupt, syscall.SIGTERM) // a second one ends the process at once
	d.log.Info("draining", "limit", drainLimit)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainLimit)
	defer cancel()
	var draining sync.WaitGroup
	for _, drain := range d.drains {
		draining.Go(func() { drain(ctx) })
	}
	draining.Wait()
	if ctx.Err() != nil {
		d.log.Warn("closing the connections that are still open")
	}
	return err
}

func (d *daemon) waitForStop(ctx context.Context) error {
	for {
		select {
		case err := <-d.failed:
			return err
		case <-ctx.Done():
			return nil
		case received := <-d.signals:
			if received != syscall.SIGHUP {
				return nil
			}
			d.reload()
		}
	}
}

func (d *daemon) reload() {
	if err := d.keeper.Reload(); err != nil {
		d.log.Error("reload failed, so the old certificates stay in use", "error", err)
		return
	}
	d.log.Info("reloaded the certificates")
}

// acceptAll calls handle for each connection until listener is closed, and then
// waits for those calls. It outlasts any other error, such as a full file table.
func acceptAll(listener net.Listener, log *slog.Logger, handle func(net.Conn)) error {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	for pause := time.Duration(0); ; {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			pause = 0
			handlers.Go(func() { handle(conn) })
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			pause = min(2*pause+5*time.Millisecond, time.Second)
			if log != nil {
				log.Warn("accept failed", "error", err, "pause", pause)
			}
			time.Sleep(pause)
		}
	}
}
