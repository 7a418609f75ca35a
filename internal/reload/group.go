package reload

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

// A Group is files that are replaced together. It is loaded when two looks in a row
// find the same new content, since a file that is half written may well be valid.
type Group struct {
	Files []string

	// Load reads the files, and changes nothing. Unless it fails, or the files have
	// changed in the meantime, take is then called to put what it has read to use.
	Load func() (take func() error, err error)

	seen, tried []reading // one for each file
	fault       error     // of the last try
	retry       time.Time
}

// retryInterval is for refused files, which may only have been early by our clock.
const retryInterval = time.Minute

// look reports whether it has taken the files without a fault.
func (g *Group) look(atOnce bool) bool {
	before := g.seen
	g.read(atOnce)
	due := g.fault != nil && (atOnce || !time.Now().Before(g.retry))
	if !atOnce && !same(g.seen, before) || !due && g.tried != nil && same(g.seen, g.tried) {
		return false
	}
	g.fault, g.retry = g.load(), time.Time{}
	// A failure to open, as for want of a descriptor, says nothing about the content.
	if _, unread := errors.AsType[*fs.PathError](g.fault); !unread {
		g.retry = time.Now().Add(retryInterval)
	}
	return g.fault == nil
}

func (g *Group) load() error {
	first := g.tried == nil
	g.tried = g.seen
	if i := slices.IndexFunc(g.seen, reading.special); i >= 0 && !first {
		return fmt.Errorf("%s is not a regular file, so it is read only at the start", g.Files[i])
	}
	take, err := g.Load()
	if err != nil {
		return err
	}
	if g.read(true); !same(g.seen, g.tried) {
		return fmt.Errorf("%s changed while being read", strings.Join(g.Files, " or "))
	}
	return take()
}

func (g *Group) read(afresh bool) {
	seen := make([]reading, len(g.Files))
	for i, name := range g.Files {
		var last reading
		if !afresh && g.tried != nil && same(g.seen, g.tried) {
			last = g.seen[i]
		}
		seen[i] = read(name, last)
	}
	g.seen = seen
}

// A reading is what one look has found of a file.
type reading struct {
	digest [sha256.Size]byte // zero unless it was read to its end
	info   fs.FileInfo
	at     time.Time
}

// special is true of a pipe, which a look must not empty or wait for.
func (r reading) special() bool { return r.info != nil && !r.info.Mode().IsRegular() }

func same(a, b []reading) bool {
	return slices.EqualFunc(a, b, func(a, b reading) bool { return a.digest == b.digest })
}

// Sizes and times can miss a change, so they only spare a large file most of its readings.
const (
	largeFile     = 256 << 10
	largeInterval = time.Minute
	longestRead   = 64<<20 + 1 // more than any loader takes
)

// read leaves errors for the loader to meet and report.
func read(name string, last reading) reading {
	info, err := os.Stat(name)
	r := reading{info: info, at: time.Now()}
	if err != nil || r.special() {
		return r
	}
	if info.Size() >= largeFile && last.digest != r.digest && r.at.Sub(last.at) < largeInterval &&
		os.SameFile(info, last.info) && info.Size() == last.info.Size() && info.ModTime().Equal(last.info.ModTime()) {
		return last
	}
	f, err := os.Open(name)
	if err != nil {
		return r
	}
	defer f.Close()
	h := sha256.New()
	if _, err := io.Copy(h, io.LimitReader(f, longestRead)); err == nil {
		h.Sum(r.digest[:0])
	}
	return r
}
