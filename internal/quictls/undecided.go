package quictls

import (
	"context"
	"crypto/tls"
	"errors"
	"sync"

	"github.com/hybridtls/hybridtls/internal/handshake"
	"github.com/hybridtls/hybridtls/internal/settings"
)

// An Undecided is a server whose config asks for Encrypted Client Hello. Some programs
// set GetEncryptedClientHelloKeys whether they have keys or not. So the server starts
// as a [Conn], and becomes a [Stock] only if there are keys for the client's hello.
type Undecided struct {
	runner
	mu sync.Mutex // guards runner against ConnectionState, which may come from any goroutine

	// These are for a Stock to start from.
	engine *Conn
	ctx    context.Context
	hello  []byte // which the engine keeps within its limit
}

// A runner is a [Conn] or a [Stock].
type runner interface {
	Start(context.Context) error
	NextEvent() tls.QUICEvent
	HandleData(tls.QUICEncryptionLevel, []byte) error
	SetTransportParameters([]byte)
	SendSessionTicket(tls.QUICSessionTicketOptions) error
	StoreSession(*tls.SessionState) error
	ConnectionState() tls.ConnectionState
	Close() error
}

// CanWait reports whether the endpoint can be an Undecided.
func CanWait(e settings.Endpoint) bool { return e.Options.Unmodified && !e.IsClient }

// NewUndecided returns a server under options for which [CanWait] holds.
func NewUndecided(config *tls.QUICConfig, options *settings.Options) *Undecided {
	engine := New(config, options, config.TLSConfig, false)
	return &Undecided{runner: engine, engine: engine}
}

func (u *Undecided) Start(ctx context.Context) error {
	u.ctx = ctx
	return u.runner.Start(ctx)
}

func (u *Undecided) HandleData(level tls.QUICEncryptionLevel, data []byte) error {
	err := u.runner.HandleData(level, data)
	if _, handsOver := errors.AsType[*handshake.HandOver](err); handsOver {
		return u.handOver(append(u.hello, data...))
	}
	if err == nil && level == tls.QUICEncryptionLevelInitial && u.runner == u.engine {
		u.hello = append(u.hello, data...)
	} else {
		u.hello = nil
	}
	return err
}

// handOver gives crypto/tls all that the engine has been given.
func (u *Undecided) handOver(hello []byte) error {
	stock := NewStock(u.engine.config, u.engine.outcome.Endpoint)
	if u.engine.parameters != nil {
		stock.SetTransportParameters(u.engine.parameters)
	}
	u.mu.Lock()
	u.runner, u.hello = stock, nil
	u.mu.Unlock()
	if err := stock.Start(u.ctx); err != nil {
		return err
	}
	return stock.HandleData(tls.QUICEncryptionLevelInitial, hello)
}

func (u *Undecided) ConnectionState() tls.ConnectionState {
	u.mu.Lock()
	current := u.runner
	u.mu.Unlock()
	return current.ConnectionState()
}
