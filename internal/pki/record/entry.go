package record

import (
	"cmp"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hybridtls/hybridtls/internal/pki/ca"
	"github.com/hybridtls/hybridtls/internal/pki/crl"
	"github.com/hybridtls/hybridtls/internal/pki/format"
)

// An Event is what a line of the record is about.
type Event string

// The events. Only the first line is a start.
const (
	started Event = "start"
	issued  Event = "issued"
	revoked Event = "revoked"
	listed  Event = "list"
)

const formatVersion = 1

// An Entry is one line. docs/spec/files.md says which events have which fields.
type Entry struct {
	Event  Event `json:"event"`
	Format int   `json:"format,omitzero"`
	Whole  bool  `json:"whole,omitzero"` // the record began with its CA

	Serial  string   `json:"serial,omitzero"` // of a certificate, or the number of a list, in hexadecimal
	Subject string   `json:"subject,omitzero"`
	Names   []string `json:"names,omitempty"`
	KeyID   string   `json:"key_id,omitzero"`

	Time     time.Time `json:"time"`
	Until    time.Time `json:"until,omitzero"`
	Lifetime int64     `json:"lifetime,omitzero"` // the seconds that were asked for, if known

	Reason crl.Reason `json:"reason,omitzero"`
	SHA256 string     `json:"sha256,omitzero"` // of a list

	// DER is what the other fields cannot say: the whole of a revocation that
	// has unusual extensions, or the extensions that a list hands on.
	DER []byte `json:"der,omitempty"`

	Left *uint64 `json:"signatures_left,omitzero"` // to a stateful key, after this signature
}

// parseEntry does without encoding/json, which would take most of a command's time.
func parseEntry(line string) (*Entry, error) {
	if !gjson.Valid(line) {
		return nil, errors.New("it is not JSON")
	}
	e := new(Entry)
	var err error
	gjson.Parse(line).ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "event":
			e.Event = Event(value.Str)
		case "format":
			e.Format, err = strconv.Atoi(value.Raw)
		case "whole":
			e.Whole = value.Type == gjson.True
		case "serial":
			e.Serial = value.Str
		case "subject":
			e.Subject = value.Str
		case "names":
			value.ForEach(func(_, name gjson.Result) bool { e.Names = append(e.Names, name.Str); return true })
		case "key_id":
			e.KeyID = value.Str
		case "time":
			e.Time, err = time.Parse(time.RFC3339, value.Str)
		case "until":
			e.Until, err = time.Parse(time.RFC3339, value.Str)
		case "lifetime":
			e.Lifetime, err = strconv.ParseInt(value.Raw, 10, 64)
		case "reason":
			e.Reason = crl.Reason(value.Int())
		case "sha256":
			e.SHA256 = value.Str
		case "der":
			e.DER, err = base64.StdEncoding.DecodeString(value.Str)
		case "signatures_left":
			e.Left = new(uint64)
			*e.Left, err = strconv.ParseUint(value.Raw, 10, 64)
		default:
			err = fmt.Errorf("it has the unknown field %.40q", name.Str)
		}
		return err == nil
	})
	return e, cmp.Or(err, e.check())
}

func (e *Entry) check() error {
	switch {
	case e.Event == started && e.Format != formatVersion:
		return fmt.Errorf("it is of format %d, and this release reads format %d", e.Format, formatVersion)
	case e.Event == started:
		return nil
	case e.Event != issued && e.Event != revoked && e.Event != listed:
		return fmt.Errorf("it has the unknown event %.40q", e.Event)
	case !isSerial(e.Serial) || e.Time.IsZero() || e.Event == issued && (e.KeyID == "" || e.Until.IsZero()):
		return errors.New("it lacks a serial number, a date or a key")
	}
	return nil
}

func isSerial(text string) bool {
	text = strings.TrimPrefix(text, "-") // which other tools have issued
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return (r < '0' || r > '9') && (r < 'A' || r > 'F') })
}

func serialText(serial *big.Int) string { return fmt.Sprintf("%X", serial) }

// number takes a third of the time of SetString, which a long list would notice.
func (e *Entry) number() *big.Int {
	digits, negative := strings.CutPrefix(e.Serial, "-")
	magnitude, _ := hex.DecodeString("0"[:len(digits)%2] + digits)
	n := new(big.Int).SetBytes(magnitude)
	if negative {
		n.Neg(n)
	}
	return n
}

func (e *Entry) lifetime() time.Duration { return time.Duration(e.Lifetime) * time.Second }

func (e *Entry) appendTo(lines []byte) []byte {
	line, _ := json.Marshal(e) // fails only for a year that X.509 cannot name
	return append(append(lines, line...), '\n')
}

// keyID leaves out the algorithm, since one key can be presented under several OIDs.
func keyID(key crypto.PublicKey) string {
	info, err := format.Builtin().MarshalPKIXPublicKey(key)
	if err != nil {
		return "unknown"
	}
	return hex.EncodeToString(format.KeyID(info))
}

func digest(der []byte) string { return fmt.Sprintf("%x", sha256.Sum256(der)) }

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

func startEntry(authority *x509.Certificate, whole bool) *Entry {
	return &Entry{Event: started, Format: formatVersion, Whole: whole, Subject: format.SubjectOf(authority), KeyID: keyID(authority.PublicKey), Time: now()}
}

func certificateEntry(cert *x509.Certificate, key crypto.PrivateKey, lifetime time.Duration) *Entry {
	return &Entry{
		Event: issued, Serial: serialText(cert.SerialNumber), Subject: format.SubjectOf(cert), Names: ca.AltNames(cert), KeyID: keyID(cert.PublicKey),
		Time: cert.NotBefore, Until: cert.NotAfter, Lifetime: int64(lifetime / time.Second), Left: ca.LeftAfter(key, cert.Signature),
	}
}

// compromises reports whether a revocation says that someone else has the key.
func compromises(reason crl.Reason) bool {
	return reason == crl.KeyCompromise || reason == crl.CACompromise
}
