package daemon

import (
	"context"
	"io"
	"log/slog"

	"github.com/hybridtls/hybridtls/internal/journal"
	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/tlsext"
)

// NewLogger returns a logger of text or JSON that cuts long values and lists short.
func NewLogger(w io.Writer, asJSON bool) *slog.Logger {
	tidy := func(text string, limit int) string {
		text = safetext.Cut(text, limit)
		if asJSON { // which lets through characters that a terminal acts on
			text = safetext.Line(text)
		}
		return text
	}
	const longestName, longestError, longestList = 256, 1024, 64
	options := &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		switch {
		case a.Key == "error":
			return slog.String(a.Key, tidy(a.Value.String(), longestError))
		case a.Key == slog.MessageKey:
		case a.Value.Kind() == slog.KindString:
			return slog.String(a.Key, tidy(a.Value.String(), longestName))
		case a.Value.Kind() == slog.KindAny:
			if names, ok := a.Value.Any().([]string); ok {
				if len(names) > longestList {
					names = append(names[:longestList:longestList], "...")
				}
				short := make([]string, len(names))
				for i, name := range names {
					short[i] = tidy(name, longestName)
				}
				return slog.Any(a.Key, short)
			}
		}
		return a
	}}
	if asJSON {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// Observe counts a handshake, and gives it its line in the log.
func (s *Service) Observe(r tlsext.Report) {
	level := slog.LevelInfo
	switch {
	case r.Error == "":
		s.metrics.handshakes.WithLabelValues(r.Transport, r.Group, string(r.WhyClassical), string(r.WhyClassicalAuthentication)).Inc()
	case journal.SentNothing(r):
		s.metrics.silent.Inc()
		return
	default:
		level = slog.LevelWarn
		s.metrics.refusals.WithLabelValues(journal.WhyRefused(r.Err)).Inc()
	}
	s.Log.LogAttrs(context.Background(), level, "connection", r.LogValue().Group()...)
}
