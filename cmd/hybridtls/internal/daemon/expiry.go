package daemon

import (
	"context"
	"time"

	"github.com/hybridtls/hybridtls/internal/reload"
)

const day = 24 * time.Hour

// notice returns how long before an expiry we begin to warn. Lists are commonly signed for a week.
func notice(e reload.Expiry) time.Duration {
	if e.Kind == "crl" {
		return 2 * day
	}
	return 30 * day
}

func (s *Service) warnDaily(ctx context.Context) {
	for daily := time.Tick(day); ; {
		select {
		case <-daily:
			s.warnOfExpiry()
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) warnOfExpiry() {
	for _, e := range s.store.Expiries() {
		switch left := time.Until(e.At); {
		case left < 0:
			s.Log.Warn("has expired", "kind", e.Kind, "name", e.Name, "at", e.At)
		case left < notice(e):
			s.Log.Warn("expires soon", "kind", e.Kind, "name", e.Name, "at", e.At, "left", left.Round(time.Minute).String())
		}
	}
}
