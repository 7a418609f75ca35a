package httpext

import (
	"context"
	"net"
	"net/http"
	"sync"

	"github.com/hybridtls/hybridtls/tlsext"
)

// net/http calls ConnContext, and ConnState with StateNew, before a handshake.
// Our listener finishes the handshake before net/http has the connection, so it
// makes those calls itself. The wrappers here keep net/http from repeating them.
// They hold no state, so it does no harm if a program copies or wraps them.

// announced has the context of each connection on its way from our listener to net/http.
var announced sync.Map

// installHooks wraps each hook once. A running server reads them without a lock.
func installHooks(server *http.Server) {
	if hook := baseContextHook(server.BaseContext).call; codeOf(hook) != codeOf(server.BaseContext) {
		server.BaseContext = hook
	}
	if hook := connContextHook(server.ConnContext).call; codeOf(hook) != codeOf(server.ConnContext) {
		server.ConnContext = hook
	}
	if hook := connStateHook(server.ConnState).call; codeOf(hook) != codeOf(server.ConnState) {
		server.ConnState = hook
	}
}

type baseContextHook func(net.Listener) context.Context

func (hook baseContextHook) call(l net.Listener) context.Context {
	ctx := context.Background()
	if hook != nil {
		ctx = hook(l)
	}
	if ours, ok := l.(*listener); ok {
		ours.base = ctx
	}
	return ctx
}

type connContextHook func(context.Context, net.Conn) context.Context

func (hook connContextHook) call(ctx context.Context, conn net.Conn) context.Context {
	if ours, ok := undisguised(conn).(*tlsext.Conn); ok {
		if known, repeated := announced.Load(ours); repeated {
			return known.(context.Context)
		}
	}
	if hook == nil {
		return ctx
	}
	return hook(ctx, conn)
}

type connStateHook func(net.Conn, http.ConnState)

func (hook connStateHook) call(conn net.Conn, state http.ConnState) {
	conn = undisguised(conn)
	if ours, ok := conn.(*tlsext.Conn); ok && state == http.StateNew {
		if _, repeated := announced.LoadAndDelete(ours); repeated {
			return
		}
	}
	if hook != nil {
		hook(conn, state)
	}
}
