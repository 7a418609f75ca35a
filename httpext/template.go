//lint:file-ignore SA1019 A program's transport may still have deprecated settings.

package httpext

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"

	"golang.org/x/net/http2"
)

// A template has the settings of a program's transport, from which ours are made.
type template struct {
	*http.Transport                              // a private copy, which is only read
	http2           *http2.Transport             // from http2.ConfigureTransports, or nil
	schemes         map[string]http.RoundTripper // from RegisterProtocol
}

// newTemplate's error names a setting that cannot be honoured.
func newTemplate(base *http.Transport, enabled http.Protocols) (template, error) {
	t := template{Transport: copyFields(new(http.Transport), base), schemes: make(map[string]http.RoundTripper)}
	if base.DialTLSContext != nil || base.DialTLS != nil {
		return t, displaces("DialTLSContext or DialTLS")
	}
	registered, err := registeredProtocols(base)
	if err != nil {
		return t, err
	}
	for scheme, handler := range registered {
		switch settings := settingsBehind(handler); {
		case settings != nil:
			t.http2 = settings
		case scheme != "https" && scheme != "http/2" && scheme != "http/3":
			t.schemes[scheme] = handler
		case !isOwnHTTP2(handler):
			return t, displaces(fmt.Sprintf("RegisterProtocol(%q)", scheme))
		}
	}
	if t.http2 != nil && t.http2.ConnPool != nil && packageOf(t.http2.ConnPool) != "golang.org/x/net/http2" {
		return t, displaces("an http2.Transport with its own ConnPool")
	}
	return t, checkNextProto(base.TLSNextProto, enabled)
}

func displaces(setting string) error {
	return errors.New("httpext: the transport has " + setting + ", which would take the place of tlsext")
}

func packageOf(value any) string { return reflect.TypeOf(value).PkgPath() }

// isOwnHTTP2 reports whether handler is the one that net/http registers for itself.
func isOwnHTTP2(handler http.RoundTripper) bool {
	return packageOf(handler) == "net/http" && strings.HasPrefix(reflect.TypeOf(handler).Name(), "http2")
}

// registeredProtocols returns what RegisterProtocol has stored, which is also where
// http2.ConfigureTransports leaves its settings. net/http has no way to ask, and
// Clone loses them, so this reads the private field after checking its type.
func registeredProtocols(t *http.Transport) (map[string]http.RoundTripper, error) {
	field := reflect.ValueOf(t).Elem().FieldByName("altProto")
	if field.IsValid() && field.Type() == reflect.TypeFor[atomic.Value]() {
		stored := (*atomic.Value)(field.Addr().UnsafePointer()).Load()
		if registered, ok := stored.(map[string]http.RoundTripper); ok || stored == nil {
			return registered, nil
		}
	}
	return nil, unknownRelease()
}

// settingsBehind returns nil unless package http2 has registered handler, whose
// only field then has the settings. On Go 1.27 that field is private.
func settingsBehind(handler http.RoundTripper) *http2.Transport {
	v := reflect.ValueOf(handler)
	if v.Kind() != reflect.Struct || packageOf(handler) != "golang.org/x/net/http2" ||
		v.NumField() != 1 || v.Field(0).Type() != reflect.TypeFor[*http2.Transport]() {
		return nil
	}
	return (*http2.Transport)(v.Field(0).UnsafePointer())
}

// copyFields copies the exported fields, and returns to. For an http.Transport it is
// Clone without the side effect, which adds "h2" to the caller's TLS config.
func copyFields[T any](to, from *T) *T {
	for field, value := range reflect.ValueOf(from).Elem().Fields() {
		if field.IsExported() {
			reflect.ValueOf(to).Elem().FieldByIndex(field.Index).Set(value)
		}
	}
	return to
}

// derive returns a transport that gets each TLS connection from dial. It must
// not know of a proxy, or it would run crypto/tls inside the tunnel.
func (t template) derive(enabled http.Protocols, dial dialFunc) *http.Transport {
	derived := copyFields(new(http.Transport), t.Transport)
	derived.Protocols, derived.DialTLSContext = &enabled, dial
	derived.Proxy, derived.TLSClientConfig, derived.TLSNextProto = nil, nil, nil
	if t.http2 != nil && (enabled.HTTP2() || enabled.UnencryptedHTTP2()) {
		settings, _ := http2.ConfigureTransports(derived) // which fails only if called twice
		pool := settings.ConnPool
		copyFields(settings, t.http2).ConnPool = pool
	}
	return derived
}
