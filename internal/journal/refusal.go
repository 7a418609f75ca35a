package journal

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/report"
)

// RefusalReasons are all the results of [WhyRefused], so that each series can start at zero.
var RefusalReasons = []string{"not_allowed", "revoked", "bad_certificate", "policy", "timeout", "handshake"}

// WhyRefused sorts the error of a handshake for a metric.
func WhyRefused(err error) string {
	_, revoked := errors.AsType[crl.RevokedError](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, judge.ErrNotAllowed):
		return "not_allowed"
	case revoked:
		return "revoked"
	case unverified:
		return "bad_certificate"
	case errors.Is(err, judge.ErrPolicy):
		return "policy"
	case timedOut(err):
		return "timeout"
	}
	return "handshake"
}

// SentNothing reports whether a client came and went as a health check does.
func SentNothing(r report.Report) bool {
	return r.Role == "server" && r.Transport == "tcp" && r.Engine == "hybridtls" && r.BytesReceived == 0 &&
		(errors.Is(r.Err, io.EOF) || errors.Is(r.Err, syscall.ECONNRESET) || timedOut(r.Err))
}

func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}
