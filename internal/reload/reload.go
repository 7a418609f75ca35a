// Package reload follows files that change while a program runs.
//
// A [Reloader] knows only groups of files, and when to load them. A [Store] puts
// certificates, roots and revocation lists on top of one, and decides which
// replacements are fit to be taken.
package reload

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// DefaultInterval is the usual time between two looks at the files.
const DefaultInterval = 2 * time.Second

// A Reloader loads groups of files apart, so that a fault in one holds back no other.
// Its methods are safe for concurrent use, and call its functions one at a time.
type Reloader struct {
	Groups []*Group

	// Settle, if set, ends each round of looks, so that what was taken in one round
	// can come into force together. It returns whether it changed anything by itself,
	// and all the faults that it still sees.
	Settle func() (changed bool, faults []error)

	mu       sync.Mutex
	reported map[string]bool // the faults of the last round
	standing atomic.Pointer[error]
}

// Fault returns all that stood after the last round, without waiting for one that has begun.
func (r *Reloader) Fault() error {
	if err := r.standing.Load(); err != nil {
		return *err
	}
	return nil
}

// Now takes what has changed at once, as at the start or on a signal, and
// returns every fault that remains.
func (r *Reloader) Now() error {
	_, faults, _ := r.round(true)
	return errors.Join(faults...)
}

// Watch looks at the files until ctx ends. It calls report after each round that
// has taken something or found new faults, with those faults or nil.
func (r *Reloader) Watch(ctx context.Context, interval time.Duration, report func(error)) {
	for tick := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			if changed, _, news := r.round(false); changed || news != nil {
				report(errors.Join(news...))
			}
		}
	}
}

func (r *Reloader) round(atOnce bool) (changed bool, faults, news []error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, g := range r.Groups {
		changed = g.look(atOnce) || changed
		if g.fault != nil {
			faults = append(faults, g.fault)
		}
	}
	if r.Settle != nil {
		settled, more := r.Settle()
		changed, faults = changed || settled, append(faults, more...)
	}
	standing := make(map[string]bool)
	for _, fault := range faults {
		if !r.reported[fault.Error()] {
			news = append(news, fault)
		}
		standing[fault.Error()] = true
	}
	r.reported = standing
	r.standing.Store(new(errors.Join(faults...)))
	return changed, faults, news
}
