// Package summary adds up logs of reports, and tries stricter policies on them without enforcing any.
package summary

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"time"

	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/report"
)

// A Summary is the sum of any number of logs. Its zero value is ready.
type Summary struct {
	// Reports from before Since, and those of peers in Exclude, are left out.
	Since   time.Time      `json:"since,omitzero"`
	Exclude []netip.Prefix `json:"exclude,omitempty"`

	Handshakes     int64 `json:"handshakes"` // that succeeded; the two shares count only those
	Failures       int64 `json:"failures"`
	LeftOut        int64 `json:"left_out"`
	OtherLines     int64 `json:"other_lines"`
	DamagedLines   int64 `json:"damaged_lines"`
	KeyExchange    Share `json:"key_exchange"`
	Authentication Share `json:"authentication"`

	Failed Tally[string] `json:"failed,omitempty"` // by the error
	Trials []*Trial      `json:"trials"`

	// Gaps tell of all that could not be read. With any, no trial's answer is yes.
	Gaps []string `json:"gaps,omitempty"`

	entries int // of all the tallies
}

// A Share is how one of a report's two verdicts came out.
type Share struct {
	PostQuantum int64                `json:"post_quantum"`
	Classical   Tally[report.Reason] `json:"classical,omitempty"`
}

// A Tally counts handshakes by cause, and then by peer.
type Tally[K ~string] map[K]map[string]int64

// Strangers choose their addresses and much of an error's text, so a summary keeps only so many apart.
const (
	maxEntries = 100_000
	maxCauses  = 1000
	maxText    = 200
	others     = "others, beyond the limit of those that are kept apart"
)

func (t *Tally[K]) add(entries *int, cause K, peer string) {
	if *t == nil {
		*t = make(Tally[K])
	}
	if (*t)[cause] == nil && len(*t) >= maxCauses {
		cause = others
	}
	if (*t)[cause] == nil {
		(*t)[cause] = make(map[string]int64)
	}
	if peers := (*t)[cause]; peers[peer] == 0 && *entries >= maxEntries {
		peers[others]++
	} else if peers[peer]++; peers[peer] == 1 {
		*entries++
	}
}

// A Cause is one of a tally's, with its peers, the busiest first.
type Cause[K ~string] struct {
	Cause      K
	Handshakes int64
	Peers      []string
}

// Causes returns those of the tally, the commonest first.
func (t Tally[K]) Causes() (causes []Cause[K]) {
	for cause, peers := range t {
		c := Cause[K]{Cause: cause}
		c.Peers = slices.SortedFunc(maps.Keys(peers), func(a, b string) int { return cmp.Or(cmp.Compare(peers[b], peers[a]), cmp.Compare(a, b)) })
		for _, n := range peers {
			c.Handshakes += n
		}
		causes = append(causes, c)
	}
	slices.SortFunc(causes, func(a, b Cause[K]) int {
		return cmp.Or(cmp.Compare(b.Handshakes, a.Handshakes), cmp.Compare(a.Cause, b.Cause))
	})
	return causes
}

// socketNames is the part of a network error that differs for each connection.
var socketNames = regexp.MustCompile(`(tcp|udp|unix)[46]? \S*->\S*: `)

func (s *Summary) count(r *report.Report) {
	if address, err := netip.ParseAddrPort(r.RemoteAddr); err == nil &&
		slices.ContainsFunc(s.Exclude, func(p netip.Prefix) bool { return p.Contains(address.Addr().WithZone("").Unmap()) }) {
		s.LeftOut++
		return
	}
	peer := kept(peerOf(r))
	share := func(share *Share, postQuantum bool, why report.Reason) {
		if postQuantum {
			share.PostQuantum++
		} else {
			share.Classical.add(&s.entries, kept(cmp.Or(why, report.Undetermined)), peer)
		}
	}
	if r.Error != "" {
		s.Failures++
		s.Failed.add(&s.entries, kept(socketNames.ReplaceAllString(r.Error, "$1: ")), peer)
	} else {
		s.Handshakes++
		share(&s.KeyExchange, r.PostQuantumKeyExchange, r.WhyClassical)
		share(&s.Authentication, r.PostQuantumAuthentication, r.WhyClassicalAuthentication)
	}
	for _, trial := range s.Trials {
		if o := trial.try(r); o.answer != Yes {
			trial.note(&s.entries, o, peer)
		}
	}
}

// kept returns a short copy, which holds no line of the log in memory.
func kept[K ~string](text K) K { return K([]byte(safetext.Cut(string(text), maxText))) }

// peerOf names the other side. A client's port changes with each connection, so it is left out.
func peerOf(r *report.Report) string {
	host, port, err := net.SplitHostPort(r.RemoteAddr)
	name := cmp.Or(r.DialedName, r.ServerName)
	switch {
	case err != nil && r.Role == "client":
		return cmp.Or(name, r.PeerSubject, "unknown")
	case err != nil:
		return cmp.Or(r.PeerSubject, "unknown")
	case r.Role == "client":
		return net.JoinHostPort(cmp.Or(name, host), port)
	case r.PeerSubject != "":
		return safetext.Cut(r.PeerSubject, maxText/2) + " at " + host
	}
	return host
}

// Finish gives each trial its answer, once all the logs have been added.
func (s *Summary) Finish() {
	if s.Handshakes == 0 && len(s.Gaps) == 0 {
		s.Gaps = append(s.Gaps, "no handshake that succeeded is left to judge")
	}
	for _, trial := range s.Trials {
		switch trial.Answer = Yes; {
		case len(trial.Refused) > 0:
			trial.Answer = No
		case len(trial.Unknown)+len(s.Gaps) > 0:
			trial.Answer = CannotTell
		}
	}
}
