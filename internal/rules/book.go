package rules

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/journal"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/reload"
	"github.com/hybridtls/hybridtls/report"
)

// Surroundings are what a [Book] needs to know of its process.
type Surroundings struct {
	InForce journal.InForce // without the rules
	Floor   judge.Policy
	Log     *journal.Log // which gets the reports by other means, and from us only events; may be nil

	// Tell hears of each reload that has taken or refused something, and of each weakening.
	Tell func(level Level, text string)
}

// A Level says how much an operator should mind a message.
type Level int

const (
	Info Level = iota
	Warning
)

// A Book is the rules of one file, and the files that they name, as they stand at the
// moment. Each of those is replaced by itself, and only by one that works.
type Book struct {
	Surroundings
	path     string
	ctx      context.Context
	reloader reload.Reloader
	current  atomic.Pointer[edition]
	metrics  *journal.Metrics

	shelves  map[string]*shelf // by the names of their files; they belong to the reloader's rounds
	onChange atomic.Pointer[func()]
}

// An edition is one content of the file. What it says does not change.
type edition struct {
	*File
	trust, pair []*shelf // of each rule; nil if it has none
	log         *journal.Log
	unsure      memo
}

// Open loads a file of rules and all that it names, and follows them until ctx ends.
func Open(ctx context.Context, path string, around Surroundings) (_ *Book, err error) {
	b := &Book{Surroundings: around, ctx: ctx, shelves: make(map[string]*shelf)}
	if b.path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	b.current.Store(&edition{File: new(File)})
	b.metrics = journal.NewMetrics(func() string { return b.current.Load().Metrics }, b.expiries)
	b.reloader.Groups = []*reload.Group{{Files: []string{b.path}, Load: b.load}}
	if err := b.reloader.Now(); err != nil {
		b.metrics.Close()
		return nil, err
	}
	go b.reloader.Watch(ctx, reload.DefaultInterval, b.reloaded)
	go b.writeMetrics()
	return b, nil
}

// File returns the rules in force.
func (b *Book) File() *File { return b.current.Load().File }

// Fault returns why the rules on disk, or their roots and lists, are not those in force.
func (b *Book) Fault() error {
	faults := []error{b.reloader.Fault()}
	for s := range b.current.Load().shelves() {
		faults = append(faults, s.TrustFault())
	}
	return errors.Join(faults...)
}

// OnChange has changed called after each reload.
func (b *Book) OnChange(changed func()) { b.onChange.Store(&changed) }

// Reload takes at once what has changed, as on a signal.
func (b *Book) Reload() error {
	faults := []error{b.reloader.Now()}
	for s := range b.current.Load().shelves() {
		faults = append(faults, s.Reload())
	}
	err := errors.Join(faults...)
	b.reloaded(err)
	return err
}

func (b *Book) load() (take func() error, err error) {
	file, err := Read(b.path)
	if err != nil {
		return nil, err
	}
	next := &edition{File: file}
	for i := range file.Files {
		trust, err := b.trustShelf(file, i)
		if err != nil {
			return nil, err
		}
		pair, err := b.pairShelf(file, i)
		if err != nil {
			return nil, err
		}
		next.trust, next.pair = append(next.trust, trust), append(next.pair, pair)
	}
	return func() error { return b.take(next) }, nil
}

func (b *Book) take(next *edition) error {
	old := b.current.Load()
	if next.Report != "" {
		if err := tryLog(next.Report); err != nil && next.Report != old.Report {
			return next.fault(top, "report", "%w; name a file that the program may write", err)
		}
		next.log = journal.Open(next.Report)
	}
	if err := b.metrics.WriteAt(next.Metrics); err != nil && next.Metrics != old.Metrics {
		return next.fault(top, "metrics", "%w; name a file in a folder that the program may write to", err)
	}
	event := journal.Event{Event: "start", InForce: b.inForce(next.File)}
	if old.Rules != nil {
		event.Event, event.Weaker = "reload", next.weakenings(old.File)
	}
	for _, weaker := range event.Weaker {
		b.Tell(Warning, fmt.Sprintf("%s is now weaker: %s", b.path, weaker))
	}
	if err := next.unreachable(); err != nil {
		b.Tell(Warning, err.Error())
	}
	b.note(event, old.log, next.log) // before any report that it governs
	b.current.Store(next)
	b.followShelves(next)
	return nil
}

// tryLog finds at once that a file cannot be made. It leaves a pipe alone, whose reader would take that for the end.
func tryLog(name string) error {
	if info, err := os.Stat(name); name == "stderr" || err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// note writes an event once to each of some logs, and to that of the process.
func (b *Book) note(event journal.Event, logs ...*journal.Log) {
	logs = append(logs, b.Log)
	for i, log := range logs {
		if log != nil && !slices.Contains(logs[:i], log) {
			log.Note(event)
		}
	}
}

func (b *Book) reloaded(fault error) {
	if changed := b.onChange.Load(); changed != nil {
		(*changed)()
	}
	b.metrics.CountReload(fault)
	e := b.current.Load()
	for s := range e.shelves() {
		if s.changed() {
			b.note(journal.Event{Event: "reload", Files: s.files}, e.log)
		}
	}
	if fault == nil {
		b.Tell(Info, "reloaded "+b.path+", or a file that it names")
		return
	}
	b.note(journal.Event{Event: "reload", Error: fault.Error()}, e.log)
	b.Tell(Warning, fmt.Sprintf("%v; where a file is refused, its earlier contents stay in force", fault))
}

// metricsInterval keeps the file within a scrape of the truth.
const metricsInterval = 5 * time.Second

func (b *Book) writeMetrics() {
	defer b.metrics.Close()
	for tick, failing := time.Tick(metricsInterval), false; ; {
		select {
		case <-b.ctx.Done():
			return
		case <-tick:
			err := b.metrics.Write()
			if err != nil && !failing {
				b.Tell(Warning, "the metrics cannot be written: "+err.Error())
			}
			failing = err != nil
		}
	}
}

func (b *Book) expiries() (all []reload.Expiry) {
	for s := range b.current.Load().shelves() {
		all = append(all, s.Expiries()...)
	}
	return all
}

// AddTo holds some options to the rules, and has their reports recorded as the file asks.
func (b *Book) AddTo(o *settings.Options) {
	if !slices.Contains(o.Rules, settings.Rules(b)) {
		o.Rules = append(o.Rules, b)
	}
}

// Records is that of [settings.Rules].
func (b *Book) Records() bool {
	e := b.current.Load()
	return e.log != nil || e.Metrics != ""
}

// Record is that of [settings.Rules].
func (b *Book) Record(r report.Report) {
	e := b.current.Load()
	if e.log != nil && e.log != b.Log {
		e.log.Add(r)
	}
	if e.Metrics != "" {
		b.metrics.Count(r)
	}
}

func (b *Book) inForce(f *File) *journal.InForce {
	all := b.InForce
	all.Config, all.ConfigSHA256 = f.Path, fmt.Sprintf("%x", f.Digest)
	all.Policy = judge.PolicyNames[max(b.Floor, f.Rules.Policy)]
	for i, r := range f.Rules.List {
		files := f.Files[i]
		rule := journal.Rule{
			Name: r.Name, Role: string(r.Role), Hosts: r.Hosts, Ports: r.Ports, Policy: judge.PolicyNames[max(b.Floor, r.Policy)],
			Roots: files.Roots, CRLs: files.CRLs, CRLPartial: files.PartialCRLs, Cert: files.Cert,
		}
		for _, prefix := range r.Addresses {
			rule.Addresses = append(rule.Addresses, prefix.String())
		}
		if !r.End.IsZero() {
			rule.Until = r.End.AddDate(0, 0, -1).Format(time.DateOnly)
		}
		all.Rules = append(all.Rules, rule)
	}
	return &all
}
