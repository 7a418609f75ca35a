package identity

import (
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hybridtls/hybridtls/internal/engine/settings"
	"github.com/hybridtls/hybridtls/internal/judge"
	"github.com/hybridtls/hybridtls/internal/pki/anchor"
	"github.com/hybridtls/hybridtls/internal/pki/certpath"
	"github.com/hybridtls/hybridtls/internal/pki/format"
	"github.com/hybridtls/hybridtls/internal/sidecar"
)

// An index holds all that choosing needs to know about a config's Certificates,
// so that a handshake with a thousand of them costs little more than with one.
// It names them by position, and keeps no key and no part of the config alive.
type index struct {
	set      *certpath.Set
	entries  []entry
	kinds    []kind
	examples []int            // the first entry of each kind
	byName   map[string][]int // the entries for a host name, wildcard or address
	issuers  map[string]int   // a number for each CA's name

	postQuantum bool // some key is, or some signature in a chain
	anchored    bool // some chain has a trust anchor ID
}

// An entry describes one chain.
type entry struct {
	starts      []*byte // of each certificate's DER, to notice a replacement
	kind        int
	issuers     []int
	from, until int64 // when the whole chain is valid, in Unix time
}

func (e *entry) current(now int64) bool { return e.from <= now && now <= e.until }

// A kind is what chains have in common that suit the same peers, whatever their
// names, dates and CAs. Their keys are for the same schemes too, and of one size.
type kind struct {
	chainSchemes []tls.SignatureScheme
	strength     judge.Strength
	maySign      bool // the leaf's key usage allows it
}

// The clones of a config share the array of its Certificates, and so the index.
var indexes sidecar.Map[tls.Certificate, indexSlot]

type indexSlot struct {
	atomic.Pointer[index]
	building sync.Mutex // so that first handshakes which come at once share the work
}

// indexOf returns the index of the config's Certificates, of which there must be some.
func indexOf(s *settings.Settings) *index {
	list, set := s.Config.Certificates, s.Options.Set()
	slot := indexes.Of(&list[0])
	if x := slot.Load(); x.describes(set, list) {
		return x
	}
	slot.building.Lock()
	defer slot.building.Unlock()
	x := slot.Load()
	if !x.describes(set, list) {
		x = newIndex(set, list)
		slot.Store(x)
	}
	return x
}

// describes guards against a program that replaces certificates in place.
// crypto/tls forbids that, but lets it work.
func (x *index) describes(set *certpath.Set, list []tls.Certificate) bool {
	if x == nil || x.set != set || len(x.entries) != len(list) {
		return false
	}
	for i := range list {
		if !slices.EqualFunc(x.entries[i].starts, list[i].Certificate, func(at *byte, der []byte) bool { return at == start(der) }) {
			return false
		}
	}
	return true
}

func start(der []byte) *byte {
	if len(der) == 0 {
		return nil
	}
	return &der[0]
}

func newIndex(set *certpath.Set, list []tls.Certificate) *index {
	x := &index{set: set, byName: make(map[string][]int), issuers: make(map[string]int)}
	numbers := make(map[string]int) // of the kinds
	schemes := set.Schemes()
	for i := range list {
		cert := &list[i]
		chain, err := parseChain(set, nil, cert.Certificate) // other stacks may read what we cannot, so its start still counts
		e, k := x.describe(i, chain)
		if err != nil {
			k.strength = min(k.strength, judge.Classical)
		}
		for _, der := range cert.Certificate {
			e.starts = append(e.starts, start(der))
		}

		key := PublicKey(cert)
		x.anchored = x.anchored || anchor.Of(cert) != nil
		label := fmt.Appendf(nil, "%v %T %#v %v", k, cert.PrivateKey, cert.SupportedSignatureAlgorithms, len(chain) == 0)
		if key, ok := key.(*rsa.PublicKey); ok && key.N != nil {
			label = fmt.Append(label, key.Size())
		}
		for _, scheme := range schemes {
			accepts := scheme.Accepts(key)
			if accepts {
				label = append(label, scheme.Name()...)
			}
			if scheme.PostQuantum() && (accepts || slices.Contains(k.chainSchemes, scheme.CodePoint())) {
				x.postQuantum = true
			}
		}
		var known bool
		if e.kind, known = numbers[string(label)]; !known {
			e.kind = len(x.kinds)
			numbers[string(label)] = e.kind
			x.kinds, x.examples = append(x.kinds, k), append(x.examples, i)
		}
		x.entries = append(x.entries, e)
	}
	return x
}

// describe files the chain at position i under its names and its CAs.
func (x *index) describe(i int, chain []*x509.Certificate) (e entry, k kind) {
	if len(chain) == 0 {
		return entry{from: math.MaxInt64}, k
	}
	leaf := chain[0]
	e.from, e.until = math.MinInt64, math.MaxInt64
	for _, name := range leaf.DNSNames {
		x.file(name, i)
	}
	for _, address := range leaf.IPAddresses {
		x.file(address.String(), i)
	}
	k.strength = judge.RateChain(x.set, chain)
	k.maySign = leaf.KeyUsage == 0 || leaf.KeyUsage&x509.KeyUsageDigitalSignature != 0
	for j, cert := range chain {
		number, known := x.issuers[string(cert.RawIssuer)]
		if !known {
			number = len(x.issuers)
			x.issuers[string(cert.RawIssuer)] = number
		}
		e.issuers = append(e.issuers, number)

		// The peer has its own copy of a root, and checks no signature on that.
		isRoot := j == len(chain)-1 && format.SelfIssued(cert)
		if code, _ := x.set.SignedWith(cert); !isRoot && !slices.Contains(k.chainSchemes, code) {
			k.chainSchemes = append(k.chainSchemes, code)
		}
		if !isRoot || j == 0 {
			e.from, e.until = max(e.from, cert.NotBefore.Unix()), min(e.until, cert.NotAfter.Unix())
		}
	}
	return e, k
}

func (x *index) file(name string, i int) {
	name = strings.ToLower(name)
	x.byName[name] = append(x.byName[name], i)
}

var onlyFirst = []int{0}

// OneOfEachKind returns positions in the config's Certificates. Whatever holds
// for the keys and signatures of those holds for the rest.
func OneOfEachKind(s *settings.Settings) []int {
	if n := len(s.Config.Certificates); n < 2 {
		return onlyFirst[:n]
	}
	return indexOf(s).examples
}
