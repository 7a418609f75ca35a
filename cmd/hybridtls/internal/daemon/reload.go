package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/hybridtls/hybridtls/internal/reload"
	"github.com/hybridtls/hybridtls/pki"
)

// Run follows the files, reads them at once for each value from now, and warns of their
// end daily. It returns when ctx ends, without waiting for a reload, or when a listener fails.
func (s *Service) Run(ctx context.Context, now <-chan os.Signal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go s.store.Watch(ctx, reload.DefaultInterval, s.reloaded)
	for _, book := range s.Source.Rules {
		book.OnChange(func() {
			s.ruleChanges.Add(1)
			s.expelRefused()
		})
	}
	go s.warnDaily(ctx)
	s.notify(systemd.SdNotifyReady)
	go func() {
		for {
			select {
			case <-now:
				s.notify(systemd.SdNotifyReloading + "\n" + systemd.SdNotifyMonotonicUsec())
				s.Reload()
				s.notify(systemd.SdNotifyReady)
			case <-ctx.Done():
				return
			}
		}
	}()
	select {
	case err := <-s.failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// Reload reads the files at once, and resets the connections of each peer that
// is now refused. It logs why it has not taken some of them.
func (s *Service) Reload() {
	for _, book := range s.Source.Rules {
		book.Reload() // which logs for itself
	}
	s.reloaded(s.store.Reload())
}

func (s *Service) reloaded(fault error) {
	s.expelRefused() // also after a fault, which has held back only its own part
	s.warnOfExpiry()
	s.warnOfDoubts()
	if fault != nil {
		s.metrics.reloads.WithLabelValues("failed").Inc()
		s.Log.Error("reload failed, so the old certificates stay in use", "error", fault)
		return
	}
	s.metrics.reloads.WithLabelValues("done").Inc()
	s.Log.Info("reloaded the certificates")
}

func (s *Service) warnOfDoubts() {
	for _, doubt := range s.Doubts() {
		s.Log.Warn("some peers will fail", "error", doubt)
	}
}

// expelRefused judges each chain once where it can, since most connections share a few. It begins
// with the youngest, for which the least has been excused, so that a pass holds for the older ones.
func (s *Service) expelRefused() {
	tenants := s.everyone()
	slices.SortFunc(tenants, func(a, b *Tenant) int { return b.arrived.Compare(a.arrived) })
	verdicts := make(map[string]error)
	for _, t := range tenants {
		peer := t.admitted()
		if len(peer.Chain) == 0 || t.Context.Err() != nil {
			continue
		}
		under := s.settingsFor(&peer)
		key := fmt.Appendf(nil, "%q", under.Ruled().Names)
		for _, cert := range peer.Chain {
			key = append(key, cert.Raw...)
		}
		verdict, known := verdicts[string(key)]
		if !known {
			verdict = rejudge(under, peer.Chain, t.arrived)
		}
		if _, revoked := errors.AsType[pki.RevokedError](verdict); revoked || verdict == nil {
			verdicts[string(key)] = verdict
		}
		if verdict != nil {
			t.expel(verdict)
		}
	}
}
