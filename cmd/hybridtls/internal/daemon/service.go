package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// Limits bound what a [Service] spends on its connections.
type Limits struct {
	Handshake time.Duration // also for reaching a backend
	Idle      time.Duration // none if zero
	Conns     int           // as many as there are descriptors for, if that is less or this is zero
}

// A Service is a process's listeners and their connections.
type Service struct {
	*Keeper
	Limits Limits
	Log    *slog.Logger
	Spool  *Spool // of that log; may be nil

	// Borne has the faults with which it has started, and for which a reload would have refused the files.
	Borne error

	metrics *metrics

	failed    chan error
	stops     []func(context.Context) // each stops a listener
	closers   []func()                // run when no connection is left
	accepting sync.WaitGroup

	mu       sync.Mutex
	draining bool
	tenants  map[*Tenant]struct{}
	present  sync.WaitGroup
}

// NewService loads the source, and warns of what is near its end or would make honest peers fail.
func NewService(source *Source, limits Limits, log *slog.Logger) (*Service, error) {
	keeper, borne, err := newKeeper(source)
	if err != nil {
		return nil, err
	}
	limits.Conns = min(cmp.Or(limits.Conns, mostConns()), mostConns())
	s := &Service{Keeper: keeper, Limits: limits, Log: log, failed: make(chan error, 1), tenants: make(map[*Tenant]struct{})}
	s.metrics = newMetrics(s)
	for _, err := range borne {
		log.Warn("some peers will fail", "error", err)
	}
	s.Borne = errors.Join(borne...)
	s.warnOfExpiry()
	s.warnOfDoubts()
	return s, nil
}

var errDraining = errors.New("the service is stopping")

// Drain stops the listeners, and waits for their connections. It resets those that outlast limit.
func (s *Service) Drain(limit time.Duration) {
	s.mu.Lock()
	s.draining = true
	s.mu.Unlock()
	s.notify(systemd.SdNotifyStopping)
	s.Log.Info("draining", "limit", limit.String())
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for _, stop := range s.stops {
		s.accepting.Go(func() { stop(ctx) })
	}
	s.accepting.Wait()
	empty := make(chan struct{})
	go func() {
		s.present.Wait()
		close(empty)
	}()
	select {
	case <-empty:
	case <-ctx.Done():
		if left := s.everyone(); len(left) > 0 {
			s.Log.Warn("closing the connections that are still open", "count", len(left))
			for _, t := range left {
				t.reset(errDraining)
			}
		}
		<-empty
	}
	for _, close := range s.closers {
		close()
	}
}

// OnDrain has stop called when the drain begins. Its context ends with the drain's limit.
func (s *Service) OnDrain(stop func(context.Context)) { s.stops = append(s.stops, stop) }

// AfterDrain has close called when no connection is left.
func (s *Service) AfterDrain(close func()) { s.closers = append(s.closers, close) }

// Start runs a listener, which stop ends.
func (s *Service) Start(serve func() error, stop func(context.Context)) {
	s.OnDrain(stop)
	s.accepting.Go(func() {
		select {
		case s.failed <- serve():
		default:
		}
	})
}

// AcceptAll calls handle for each connection until the service drains.
// It outlasts any other error, such as a full file table.
func (s *Service) AcceptAll(listener net.Listener, handle func(net.Conn)) {
	s.Start(func() error {
		for pause := time.Duration(0); ; {
			conn, err := listener.Accept()
			switch {
			case err == nil:
				pause = 0
				go handle(conn)
			case errors.Is(err, net.ErrClosed):
				return err
			default:
				pause = min(2*pause+5*time.Millisecond, time.Second)
				s.Log.Warn("accept failed", "error", err, "pause", pause.String())
				time.Sleep(pause)
			}
		}
	}, func(context.Context) { listener.Close() })
}

// Enter counts a new connection, or refuses it if there are too many.
func (s *Service) Enter(remote net.Addr) (*Tenant, error) {
	t := &Tenant{service: s, Remote: remote, arrived: time.Now(), generation: s.generation()}
	t.Context, t.cancel = context.WithCancelCause(context.Background())
	err := s.add(t)
	if err == nil {
		return t, nil
	}
	if err != errDraining {
		s.metrics.refusals.WithLabelValues("max_conns").Inc()
		s.Log.Warn("refused", "remote_addr", remote.String(), "error", err)
	}
	return nil, err
}

func (s *Service) add(t *Tenant) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.draining {
		return errDraining
	}
	if len(s.tenants) >= s.Limits.Conns {
		return fmt.Errorf("the limit of %d connections has been reached", s.Limits.Conns)
	}
	s.tenants[t] = struct{}{}
	s.present.Add(1)
	return nil
}

func (s *Service) everyone() []*Tenant {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.tenants))
}

// Open returns the number of connections.
func (s *Service) Open() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.tenants)
}
