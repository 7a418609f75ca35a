package record

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/sig"
)

// A CA signs, and holds the lock on its record until it is closed. Whatever
// a method returns is in the record, and on the disk.
type CA struct {
	*Record
	Pair *tls.Certificate

	file    *lockedfile.File
	end     ending
	pending []byte // lines that are not yet written
}

// Open starts the record if there is none. Such a record does not know what the CA did before.
func Open(path string, pair *tls.Certificate) (*CA, error) {
	if err := ca.CheckIsCA(pair.Leaf); err != nil {
		return nil, err
	}
	f, err := openLocked(path, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, fmt.Errorf("the CA cannot sign without its record, which --record can put elsewhere: %w", err)
	}
	c := &CA{Record: empty(path, pair.Leaf), Pair: pair, file: f}
	if c.end, err = c.read(f); err != nil {
		f.Close()
		return nil, err
	}
	return c, nil
}

// Started reports whether the file has any entry.
func (c *CA) Started() bool { return c.end.size > 0 }

// Close releases the lock, and leaves no empty file behind.
func (c *CA) Close() error {
	if info, err := os.Lstat(c.Path); err == nil && info.Size() == 0 {
		os.Remove(c.Path)
	}
	return c.file.Close()
}

func (c *CA) add(e *Entry) bool {
	if c.start == nil {
		c.start = startEntry(c.authority, false)
		c.pending = c.start.appendTo(c.pending)
	}
	isNew := c.apply(e)
	if isNew {
		c.pending = e.appendTo(c.pending)
	}
	return isNew
}

// write puts lines after the last whole entry, in the place of any that was cut off.
func (c *CA) write(lines []byte) error {
	if _, err := c.file.Seek(c.end.size, io.SeekStart); err != nil {
		return err
	}
	if err := c.file.Truncate(c.end.size); err != nil {
		return err
	}
	_, err := c.file.Write(lines)
	return cmp.Or(err, c.file.Sync())
}

func (c *CA) commit() error {
	if len(c.pending) == 0 {
		return nil
	}
	for line := range bytes.Lines(c.pending) {
		if len(line) > maxLine {
			return fmt.Errorf("an entry of the record would take %d bytes, over the limit of %d", len(line), maxLine)
		}
	}
	if c.end.open {
		c.pending = slices.Insert(c.pending, 0, '\n')
	}
	if err := c.write(c.pending); err != nil {
		return err
	}
	if !c.Started() {
		format.SyncFolder(filepath.Dir(c.Path))
	}
	c.end, c.pending = ending{size: c.end.size + int64(len(c.pending))}, nil
	return nil
}

// prepare stores what has been learned, whether or not the CA goes on to sign. It then
// holds a stateful key to the record, and sees that a full disk will not waste a signature.
func (c *CA) prepare() error {
	if _, stateful := c.Pair.PrivateKey.(sig.StatefulKey); !stateful {
		return c.commit()
	}
	if err := cmp.Or(c.commit(), ca.CheckState(c.Pair.PrivateKey, c.left)); err != nil {
		return err
	}
	return cmp.Or(c.write(bytes.Repeat([]byte{' '}, 4096)), c.file.Truncate(c.end.size))
}

// Include takes in another record of the same CA. That one may be out of date,
// so it does not vouch that all revocations are known.
func (c *CA) Include(other *Record) error {
	for _, e := range slices.Concat(other.issued, other.revoked) {
		c.add(e)
	}
	if number := other.lastNumber(); number.Cmp(c.lastNumber()) > 0 {
		last := *other.lists[len(other.lists)-1]
		last.Serial, last.SHA256, last.Left = serialText(number), "", other.left
		c.add(&last)
	}
	return c.commit()
}

// Sign is [ca.Set.SignRequest] for a key that is not known to be compromised.
func (c *CA) Sign(request *x509.CertificateRequest, opts ca.SignOptions) ([]*x509.Certificate, error) {
	if err := cmp.Or(c.checkKey(request.PublicKey), c.prepare()); err != nil {
		return nil, err
	}
	chain, err := ca.Builtin().SignRequest(request, c.Pair, opts)
	if err != nil {
		return nil, err
	}
	return c.release(chain, cmp.Or(opts.Validity, ca.DefaultLifetime(opts.CA)))
}

func (c *CA) release(chain []*x509.Certificate, lifetime time.Duration) ([]*x509.Certificate, error) {
	c.add(certificateEntry(chain[0], c.Pair.PrivateKey, lifetime))
	if err := c.commit(); err != nil {
		return nil, err
	}
	return chain, nil
}

// ErrUnknownRevocations is wrapped when a CA may have revoked something that no record or list at hand tells of.
var ErrUnknownRevocations = errors.New("has revoked is unknown")

func unknownRevocations(authority *x509.Certificate) error {
	return fmt.Errorf("what %q %w", format.SubjectOf(authority), ErrUnknownRevocations)
}

// Renew is [ca.Set.Renew] for a certificate that is known not to be revoked. If opts.From is
// another CA, it takes that one's record, which may be nil, or else its lists in opts.CRLs.
func (c *CA) Renew(old *x509.Certificate, from *Record, opts ca.RenewOptions) ([]*x509.Certificate, error) {
	issuer := cmp.Or(opts.From, c.authority)
	if err := ca.Builtin().CheckIssuedBy(old, issuer); err != nil {
		return nil, err
	}
	if format.SameCA(issuer, c.authority) {
		c.add(certificateEntry(old, c.Pair.PrivateKey, 0))
		from = c.Record
	} else if from == nil {
		from = empty("", issuer)
	}
	if err := cmp.Or(c.prepare(), from.checkRenewable(old), c.checkKey(old.PublicKey)); err != nil {
		return nil, err
	}
	if !from.KnowsRevocations() && len(opts.CRLs) == 0 && !format.SameCA(old, issuer) {
		return nil, unknownRevocations(issuer)
	}
	if e := from.bySerial[serialText(old.SerialNumber)]; e != nil {
		opts.Validity = cmp.Or(opts.Validity, e.lifetime())
	}
	chain, err := ca.Builtin().Renew(old, c.Pair, opts)
	if err != nil {
		return nil, err
	}
	if opts.Validity == 0 && !old.NotAfter.Equal(issuer.NotAfter) {
		opts.Validity = ca.Lifetime(old)
	}
	return c.release(chain, opts.Validity)
}
