package quictls

import (
	"context"
	"crypto/tls"
	"errors"
	"sync"
	"time"

	"github.com/hybridtls/hybridtls/internal/alert"
	"github.com/hybridtls/hybridtls/internal/facts"
	"github.com/hybridtls/hybridtls/internal/handover"
	"github.com/hybridtls/hybridtls/internal/outcome"
	"github.com/hybridtls/hybridtls/internal/settings"
	"github.com/hybridtls/hybridtls/internal/stock"
)

// A Stock is a QUIC handshake that crypto/tls runs under our guard, in a program
// that hybridgo -all has built. That is how Encrypted Client Hello is served.
type Stock struct {
	*tls.QUICConn
	guard     *handover.Connection
	configErr error

	mu      sync.Mutex // ConnectionState may come from any goroutine
	outcome outcome.Outcome
	ended   bool
}

// NewStock returns a connection under config, which is the endpoint's Origin.
func NewStock(config *tls.QUICConfig, e settings.Endpoint) *Stock {
	e.Host = e.Origin.ServerName
	s := &Stock{guard: handover.NewClient(e, false)}
	if !e.IsClient {
		s.guard = handover.NewServer(e, nil, new(facts.Handshake))
	}
	s.outcome = outcome.Outcome{Endpoint: e, Conn: helloConn(config), Runner: s.guard}
	guarded := *config
	guarded.TLSConfig, s.configErr = s.guard.Config(e.Origin)
	s.QUICConn = stock.QUIC(&guarded, e.IsClient)
	return s
}

func (s *Stock) Start(ctx context.Context) error {
	s.outcome.Started = time.Now()
	if s.configErr != nil {
		return s.finish(alert.From(s.configErr))
	}
	if err := s.QUICConn.Start(ctx); err != nil {
		return s.finish(err)
	}
	return nil
}

func (s *Stock) HandleData(level tls.QUICEncryptionLevel, data []byte) error {
	if s.configErr != nil {
		return alert.From(s.configErr)
	}
	if err := s.QUICConn.HandleData(level, data); err != nil {
		return s.finish(err)
	}
	return nil
}

func (s *Stock) NextEvent() tls.QUICEvent {
	event := s.QUICConn.NextEvent()
	if event.Kind == tls.QUICHandshakeDone || event.Kind == tls.QUICErrorEvent {
		if err := s.finish(event.Err); err != nil {
			return tls.QUICEvent{Kind: tls.QUICErrorEvent, Err: err}
		}
	}
	return event
}

func (s *Stock) Close() error {
	err := s.QUICConn.Close()
	if !s.outcome.Started.IsZero() {
		s.finish(errors.Join(errAbandoned, err))
	}
	return err
}

// finish reports the first end that it is told of. It returns err, or the panic of an observer.
func (s *Stock) finish(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return err
	}
	s.ended = true
	s.guard.Finish(s.QUICConn.ConnectionState(), err)
	return s.outcome.Finish(err)
}

func (s *Stock) ConnectionState() tls.ConnectionState {
	state := s.QUICConn.ConnectionState()
	s.mu.Lock()
	defer s.mu.Unlock()
	state.VerifiedChains = nil // until we have passed them
	if s.ended {
		s.guard.Correct(&state)
		s.outcome.Attach(&state)
	}
	return state
}
