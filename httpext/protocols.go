package httpext

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/buildinfo"
)

// unencryptedHTTP2 is the key in TLSNextProto under which net/http finds HTTP/2
// for a connection that is not a *tls.Conn.
const unencryptedHTTP2 = "unencrypted_http2"

func onlyHTTP1() (p http.Protocols) {
	p.SetHTTP1(true)
	return p
}

// withProtocols returns a copy of config that offers the enabled versions of
// HTTP. The protocols that it already has keep their order and come first.
func withProtocols(config *tls.Config, enabled http.Protocols) *tls.Config {
	config = cmp.Or(config.Clone(), new(tls.Config))
	config.NextProtos = slices.Clone(config.NextProtos)
	offer := func(name string, on bool) {
		if !on {
			config.NextProtos = slices.DeleteFunc(config.NextProtos, func(p string) bool { return p == name })
		} else if !slices.Contains(config.NextProtos, name) {
			config.NextProtos = append(config.NextProtos, name)
		}
	}
	offer("h2", enabled.HTTP2())
	offer("http/1.1", enabled.HTTP1())
	return config
}

// enabledProtocols reads the three ways in which net/http lets a program choose.
func enabledProtocols[F any](chosen *http.Protocols, nextProto map[string]F, http2Setting string) (p http.Protocols) {
	if chosen != nil {
		p = cmp.Or(*chosen, onlyHTTP1())
	} else {
		p.SetHTTP1(true)
		p.SetHTTP2(nextProto == nil || codeOf(nextProto["h2"]) != 0)
	}
	if turnedOff(http2Setting) {
		p.SetHTTP2(false)
	}
	return p
}

// checkNextProto refuses the functions of a TLSNextProto that could never be called.
func checkNextProto[F any](nextProto map[string]F, enabled http.Protocols) error {
	for name, f := range nextProto {
		unused := !enabled.HTTP2() || codeOf(f) == 0
		if name == unencryptedHTTP2 || name == "h2" && (unused || isStockHTTP2(f)) {
			continue
		}
		return fmt.Errorf("httpext: TLSNextProto[%q] needs a *tls.Conn, which a tlsext connection is not", name)
	}
	return nil
}

// isStockHTTP2 reports whether a function in TLSNextProto belongs to an HTTP/2
// that has another way in, which needs no *tls.Conn.
func isStockHTTP2(function any) bool {
	name := runtime.FuncForPC(codeOf(function)).Name()
	return slices.ContainsFunc(stockHTTP2, func(pkg string) bool { return strings.HasPrefix(name, pkg+".") })
}

// unknownRelease is the error for a private field of net/http that is not as we know it.
func unknownRelease() error {
	return fmt.Errorf("httpext: this version of hybridtls does not know the net/http of %s; upgrade hybridtls", runtime.Version())
}

// codeOf returns the address of a function's code, or 0 for a nil function.
// It is the same for all values of one method, whatever their receivers.
func codeOf(function any) uintptr { return reflect.ValueOf(function).Pointer() }

// turnedOff reports whether a GODEBUG setting is 0, in the environment or else
// in go.mod or a //go:debug line.
func turnedOff(name string) bool {
	defaults := buildinfo.Setting(buildinfo.Own(), "DefaultGODEBUG")
	return buildinfo.GODEBUG(defaults+","+os.Getenv("GODEBUG"), name) == "0"
}
