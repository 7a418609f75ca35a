package quicext

import (
	"crypto/tls"
	"log/slog"

	"github.com/hybridtls/hybridtls/internal/engine/identity"
	"github.com/hybridtls/hybridtls/internal/engine/settings"
)

const (
	quicBuffer = settings.MaxQUICHello

	// framing is about what the other fields and messages of a flight add.
	framing = 400
)

func warnAboutSizes(o *settings.Options, config *tls.Config) {
	for i, cert := range config.Certificates {
		size := framing + len(cert.OCSPStaple)
		for j, der := range cert.Certificate {
			size += len(der)
			if leaf, err := identity.Peek(o.Set(), der); j == 0 && err == nil {
				size += 2 * len(leaf.RawSubjectPublicKeyInfo) // no built-in scheme's signature is longer
			}
		}
		if size > quicBuffer {
			slog.Warn("quicext: this certificate chain is too large for quic-go's buffer, so one lost packet can fail a handshake",
				"certificate", i, "flight_bytes", size, "limit", quicBuffer)
		}
	}
	for _, group := range o.Groups {
		if size := framing + group.KEM.PublicKeySize(); size > quicBuffer {
			slog.Warn("quicext: a hello with this group is too large for quic-go's buffer",
				"group", group.Name, "hello_bytes", size, "limit", quicBuffer)
		}
	}
}
