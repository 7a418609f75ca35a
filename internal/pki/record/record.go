// Package record is the memory of a CA: an append-only file, in JSON Lines, of what it has
// issued and revoked. A [CA] signs nothing without consulting that file and adding to it.
package record

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
	"github.com/tidwall/gjson"

	"github.com/hybridtls/hybridtls/internal/pki/crl"
)

// Suffix, added to the name of a CA's key, names its record.
const Suffix = ".record"

// maxLine is far more than the names of a certificate that TLS can carry.
const maxLine = 1 << 20

// A Record is what a CA remembers.
type Record struct {
	Path string

	authority *x509.Certificate
	start     *Entry            // nil if the file is absent or empty
	issued    []*Entry          // in the file's order
	bySerial  map[string]*Entry // the same
	revoked   []*Entry
	revokedAt map[string]int // positions in revoked, by serial number
	lists     []*Entry
	left      *uint64 // the least of all entries
}

// Beside returns the usual name of the record of the key in that file, or of the file that it links to.
func Beside(keyFile string) (string, error) {
	info, err := os.Stat(keyFile)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file, so name the CA's record with --record", keyFile)
	}
	if err == nil {
		keyFile, err = filepath.EvalSymlinks(keyFile)
	}
	return keyFile + Suffix, err
}

// New returns the content of the record of a new CA, which has issued certs to last for the given times.
func New(authority *tls.Certificate, certs []*x509.Certificate, lifetime func(*x509.Certificate) time.Duration) []byte {
	lines := startEntry(authority.Leaf, true).appendTo(nil)
	for _, cert := range certs {
		lines = certificateEntry(cert, authority.PrivateKey, lifetime(cert)).appendTo(lines)
	}
	return lines
}

const opening = `{"event":"start","format":`

// IsRecord reports whether a file begins as a record does.
func IsRecord(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	first, _ := bufio.NewReader(f).Peek(len(opening) + 64)
	return bytes.HasPrefix(first, []byte(opening)) && (bytes.Contains(first, []byte(`"subject":`)) || bytes.Contains(first, []byte(`"key_id":`)))
}

// ErrOtherCA is wrapped when a record belongs to another key.
var ErrOtherCA = errors.New("it is the record of another CA")

func empty(path string, authority *x509.Certificate) *Record {
	return &Record{Path: path, authority: authority, bySerial: make(map[string]*Entry), revokedAt: make(map[string]int)}
}

// Read reads the record of a CA, and changes nothing.
func Read(path string, authority *x509.Certificate) (*Record, error) {
	f, err := openLocked(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	r := empty(path, authority)
	_, err = r.read(f)
	return r, err
}

// openLocked waits for a lock, which is exclusive for a writer and ends with a crash.
// The file may have been moved meanwhile, and then whatever now has the name counts.
func openLocked(path string, flag int) (*lockedfile.File, error) {
	for {
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("the record %s is not a regular file", path)
		}
		f, err := lockedfile.OpenFile(path, flag, 0o600)
		if err != nil {
			return nil, err
		}
		held, err := f.Stat()
		if named, _ := os.Stat(path); err == nil && named != nil && os.SameFile(held, named) {
			return f, nil
		}
		if f.Close(); err != nil {
			return nil, err
		}
	}
}

// An ending is where the last entry of a file ends, and whether its line does too.
type ending struct {
	size int64
	open bool
}

// read passes over a last line that was cut off, because nothing left the CA before
// its line was whole. Any other damage is an error, since it may hide a revocation.
func (r *Record) read(f io.Reader) (end ending, err error) {
	lines := bufio.NewReaderSize(f, maxLine)
	for number := 1; ; number++ {
		line, err := lines.ReadSlice('\n')
		last := err == io.EOF
		if err == bufio.ErrBufferFull {
			return end, fmt.Errorf("%s: line %d is over the limit of %d bytes", r.Path, number, maxLine)
		} else if err != nil && !last {
			return end, err
		}
		e, err := parseEntry(string(line))
		switch {
		case last && !gjson.ValidBytes(line) && (number > 1 || beginsRecord(line)):
			return end, nil
		case number == 1 && err == nil && e.Event != started:
			return end, fmt.Errorf("%s is not the record of a CA: its first line is missing", r.Path)
		case err != nil:
			return end, fmt.Errorf("%s is damaged, or is not the record of a CA: line %d: %w", r.Path, number, err)
		case e.Event == started && e.KeyID != keyID(r.authority.PublicKey):
			return end, fmt.Errorf("%s: %w, %q", r.Path, ErrOtherCA, e.Subject)
		}
		r.apply(e)
		if end = (ending{end.size + int64(len(line)), last}); last {
			return end, nil
		}
	}
}

// beginsRecord tells a first line that was cut off from a file of another kind, such as a password.
func beginsRecord(line []byte) bool {
	line = bytes.TrimRight(line, " \x00")
	return strings.HasPrefix(opening, string(line[:min(len(line), len(opening))]))
}

// apply takes in an entry, and reports whether it said anything new.
func (r *Record) apply(e *Entry) bool {
	if e.Left != nil && (r.left == nil || *e.Left < *r.left) {
		r.left = e.Left
	}
	switch e.Event {
	case started:
		r.start = cmp.Or(r.start, e)
	case issued:
		if r.bySerial[e.Serial] != nil {
			return false
		}
		r.issued, r.bySerial[e.Serial] = append(r.issued, e), e
	case revoked:
		i, known := r.revokedAt[e.Serial]
		if !known {
			r.revokedAt[e.Serial], r.revoked = len(r.revoked), append(r.revoked, e)
		} else if gravity(e.Reason) > gravity(r.revoked[i].Reason) {
			r.revoked[i] = e
		} else {
			return false
		}
	case listed:
		r.lists = append(r.lists, e)
	}
	return true
}

// gravity orders reasons. A revocation gives way only to a graver one.
func gravity(reason crl.Reason) int {
	switch {
	case compromises(reason):
		return 2
	case reason == crl.Hold:
		return 0
	}
	return 1
}

// Whole reports whether the record began with its CA, and so has all its certificates.
func (r *Record) Whole() bool { return r.start != nil && r.start.Whole }

// KnowsRevocations reports whether the record is whole, or has taken in or made a list.
func (r *Record) KnowsRevocations() bool {
	return r.Whole() || slices.ContainsFunc(r.lists, func(e *Entry) bool { return e.SHA256 != "" })
}

func (r *Record) revocation(serial string) *Entry {
	if i, ok := r.revokedAt[serial]; ok {
		return r.revoked[i]
	}
	return nil
}

// compromised returns the revocations that condemn keys, by those keys.
func (r *Record) compromised() map[string]*Entry {
	keys := make(map[string]*Entry)
	for _, e := range r.revoked {
		if cert := r.bySerial[e.Serial]; cert != nil && compromises(e.Reason) {
			keys[cert.KeyID] = e
		}
	}
	return keys
}

func (r *Record) checkKey(key crypto.PublicKey) error {
	if e := r.compromised()[keyID(key)]; e != nil {
		return fmt.Errorf("the key was revoked on %s as compromised, with serial number %s, and is never certified again; make a new key",
			e.Time.Format(time.RFC3339), e.Serial)
	}
	return nil
}

func (r *Record) checkRenewable(cert *x509.Certificate) error {
	if e := r.revocation(serialText(cert.SerialNumber)); e != nil {
		return crl.RevokedError{Cert: cert, Time: e.Time}
	}
	return r.checkKey(cert.PublicKey)
}

// A Certificate is what the record knows of one. Of one that was only seen on a list, that is its serial number and its revocation.
type Certificate struct {
	Serial   string    `json:"serial"`
	Status   string    `json:"status"` // valid, expired or revoked
	Subject  string    `json:"subject,omitzero"`
	Names    []string  `json:"names,omitempty"`
	KeyID    string    `json:"key_id,omitzero"`
	NotAfter time.Time `json:"not_after,omitzero"`
	Renewed  bool      `json:"renewed,omitzero"` // a valid one with the same subject and names lasts longer
	Revoked  time.Time `json:"revoked,omitzero"`
	Reason   string    `json:"reason,omitzero"`
}

// Certificates returns those that were issued, in order, and then those that are only known as revoked.
func (r *Record) Certificates() []Certificate {
	holder := func(e *Entry) string { return e.Subject + "\x00" + strings.Join(e.Names, "\x00") }
	longest := make(map[string]time.Time)
	for _, e := range r.issued {
		if r.revocation(e.Serial) == nil && e.Until.After(longest[holder(e)]) {
			longest[holder(e)] = e.Until
		}
	}
	certs := make([]Certificate, 0, len(r.issued))
	for _, e := range r.issued {
		cert := r.describe(e)
		cert.Renewed = longest[holder(e)].After(e.Until)
		certs = append(certs, cert)
	}
	for _, e := range r.revoked {
		if r.bySerial[e.Serial] == nil {
			certs = append(certs, r.describe(&Entry{Serial: e.Serial}))
		}
	}
	return certs
}

func (r *Record) describe(e *Entry) Certificate {
	cert := Certificate{Serial: e.Serial, Status: "valid", Subject: e.Subject, Names: e.Names, KeyID: e.KeyID, NotAfter: e.Until}
	if revocation := r.revocation(e.Serial); revocation != nil {
		cert.Status, cert.Revoked, cert.Reason = "revoked", revocation.Time, revocation.Reason.String()
	} else if e.Until.Before(now()) {
		cert.Status = "expired"
	}
	return cert
}
