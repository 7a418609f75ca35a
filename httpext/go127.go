//go:build go1.27

package httpext

import (
	"net"
	"net/http"
)

// Since Go 1.27, net/http takes any connection that has a ConnectionState.

func adaptServer(*http.Server, http.Protocols)                  {}
func adaptListener(_ *http.Server, l net.Listener) net.Listener { return l }

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.next.ServeHTTP(w, r) }

// newPool returns a pool of the connections that dial makes.
func newPool(base *http.Transport, enabled http.Protocols, dial dialFunc) pool {
	return derive(base, enabled, dial)
}
