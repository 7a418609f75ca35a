package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/quic-go/quic-go"

	"github.com/hybridtls/hybridtls/internal/dial"
	"github.com/hybridtls/hybridtls/internal/engine/alert"
)

// A fate is what became of a hello.
type fate int

const (
	ours     fate = iota // this machine could not send it
	unsent               // the server did not let us get that far
	dropped              // the server closed, kept silent, or said something other than TLS
	declined             // the server sent an alert
	accepted             // the server made its choice
)

// An answer is what one connection showed.
type answer struct {
	fate fate
	err  error // also of an accepted hello whose handshake failed later

	version, suite     uint16
	group              tls.CurveID
	scheme             tls.SignatureScheme
	retried            bool
	chain              [][]byte
	asksForCertificate bool

	finished          bool   // the handshake, by which the server has proved its key
	signed, signature []byte // of its key exchange, before TLS 1.3

	anchors []string // that the server lists

	requested []tls.SignatureScheme // for a client's certificate
	identity  reception
}

// A reception is what became of our certificate.
type reception int

const (
	turnedDown reception = iota // or we could not send it
	unanswered
	admitted
)

type peerAlert uint8

func (a peerAlert) Error() string { return "remote error: " + tls.AlertError(a).Error() }

// failure sorts an error that came after the hello had been sent.
func failure(err error) answer {
	_, sounded := errors.AsType[peerAlert](err)
	overTCP, _ := errors.AsType[*net.OpError](err)
	overQUIC, _ := errors.AsType[*quic.TransportError](err)
	switch {
	case sounded, overTCP != nil && overTCP.Op == "remote error", overQUIC != nil && overQUIC.Remote && overQUIC.ErrorCode.IsCryptoError():
		return answer{fate: declined, err: err}
	case overQUIC != nil && overQUIC.Remote && overQUIC.ErrorCode == quic.ConnectionRefused:
		return answer{fate: unsent, err: err}
	case isOurs(err):
		return answer{fate: ours, err: err}
	}
	return answer{fate: dropped, err: err}
}

// saysNo reports whether the server has turned down the hello for what it offers,
// and not for some trouble of its own.
func (a answer) saysNo() bool {
	if a.fate != declined {
		return false
	}
	// The three kinds of error have only their text in common.
	internal := alert.InternalError.Error()
	return !strings.HasSuffix(a.err.Error(), internal)
}

// isOurs reports whether the cause of err lies on this machine, or with its resolver.
func isOurs(err error) bool {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return !lookup.IsNotFound
	}
	return errors.As(err, new(dial.ProxyError)) || exhausted(err) || errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.EAFNOSUPPORT) || errors.Is(err, os.ErrPermission)
}

// exhausted reports whether this machine has run out of something that comes back.
func exhausted(err error) bool {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return lookup.IsTemporary && !lookup.IsTimeout
	}
	return slices.ContainsFunc([]error{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM, syscall.EADDRNOTAVAIL, syscall.EADDRINUSE},
		func(code error) bool { return errors.Is(err, code) })
}

func (a answer) timedOut() bool {
	timeout, ok := errors.AsType[net.Error](a.err)
	return ok && timeout.Timeout() || errors.Is(a.err, context.DeadlineExceeded)
}
