// Package summary adds up the reports in logs, to tell whom a stricter policy would refuse.
package summary

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"

	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/report"
)

// A Summary is the sum of any number of logs. Its zero value is ready.
type Summary struct {
	Handshakes     int64 `json:"handshakes"` // that succeeded; the two verdicts count only those
	Failures       int64 `json:"failures"`
	OtherLines     int64 `json:"other_lines"`
	DamagedLines   int64 `json:"damaged_lines"` // that began as a report and could not be read
	KeyExchange    Share `json:"key_exchange"`
	Authentication Share `json:"authentication"`
}

// A Share is how one of a report's two verdicts came out.
type Share struct {
	PostQuantum int64 `json:"post_quantum"`

	// Classical counts the other handshakes by reason, and then by peer.
	Classical map[report.Reason]map[string]int64 `json:"classical,omitempty"`
}

func (s *Share) add(postQuantum bool, why report.Reason, peer string) {
	if postQuantum {
		s.PostQuantum++
		return
	}
	if s.Classical == nil {
		s.Classical = make(map[report.Reason]map[string]int64)
	}
	if why = cmp.Or(why, report.Undetermined); s.Classical[why] == nil {
		s.Classical[why] = make(map[string]int64)
	}
	s.Classical[why][peer]++
}

// A Cause is one reason, with the peers that it applied to, the busiest first.
type Cause struct {
	Reason     report.Reason
	Handshakes int64
	Peers      []string
}

// Causes returns the reasons for classical handshakes, the commonest first.
func (s *Share) Causes() (causes []Cause) {
	for reason, peers := range s.Classical {
		c := Cause{Reason: reason}
		c.Peers = slices.SortedFunc(maps.Keys(peers), func(a, b string) int { return cmp.Or(cmp.Compare(peers[b], peers[a]), cmp.Compare(a, b)) })
		for _, n := range peers {
			c.Handshakes += n
		}
		causes = append(causes, c)
	}
	slices.SortFunc(causes, func(a, b Cause) int {
		return cmp.Or(cmp.Compare(b.Handshakes, a.Handshakes), cmp.Compare(a.Reason, b.Reason))
	})
	return causes
}

// Ready reports whether requiring this would have refused none of the handshakes.
// An unconfirmed one had post-quantum algorithms, which is what a policy looks at.
func (s *Share) Ready() bool {
	return !slices.ContainsFunc(s.Causes(), func(c Cause) bool { return c.Reason != report.Unconfirmed })
}

// MaxLine limits a line of a log. The longest report has less than a tenth of it.
const MaxLine = 4 << 20

// Add reads one log, whose reports are in JSON or in the text format of log/slog.
// It passes over any other lines, such as a program's own.
func (s *Summary) Add(log io.Reader) error {
	lines := bufio.NewScanner(safetext.NewReader(log))
	lines.Buffer(nil, MaxLine)
	for lines.Scan() {
		if !bytes.Contains(lines.Bytes(), []byte(verdictField)) && !reportStart.Match(lines.Bytes()) {
			s.OtherLines++
			continue
		}
		switch r, ok := parse(lines.Bytes()); {
		case !ok:
			s.DamagedLines++
		case r.Error != "":
			s.Failures++
		default:
			s.Handshakes++
			s.KeyExchange.add(r.PostQuantumKeyExchange, r.WhyClassical, peer(r))
			s.Authentication.add(r.PostQuantumAuthentication, r.WhyClassicalAuthentication, peer(r))
		}
	}
	if lines.Err() == bufio.ErrTooLong {
		return fmt.Errorf("a line is over the limit of %d bytes", MaxLine)
	}
	return lines.Err()
}

// verdictField is in every report, and in nothing else that we log.
const verdictField = "post_quantum_key_exchange"

var (
	reportStart = regexp.MustCompile(`transport(":"|=)(tcp|quic)(","version"|","role"| role=)`)
	attribute   = regexp.MustCompile(`(\w+)=("(?:[^"\\]|\\.)*"|[^\s"]*)`)
)

// parse allows for a prefix, such as a system's log puts on each line.
func parse(line []byte) (report.Report, bool) {
	if start := bytes.IndexAny(line, "{="); start >= 0 && line[start] == '{' {
		return parseJSON(line[start:], false)
	}
	return parseText(line)
}

// parseJSON also finds a report that is one attribute among a program's others.
func parseJSON(text []byte, nested bool) (r report.Report, ok bool) {
	var object map[string]json.RawMessage
	if json.Unmarshal(text, &object) != nil {
		return r, false
	}
	if object[verdictField] != nil {
		err := json.Unmarshal(text, &r)
		return r, err == nil
	}
	for _, value := range object {
		if !nested && !ok {
			r, ok = parseJSON(value, true)
		}
	}
	return r, ok
}

func parseText(line []byte) (report.Report, bool) {
	fields := make(map[string]string)
	for _, match := range attribute.FindAllStringSubmatch(string(line), -1) {
		text, err := strconv.Unquote(match[2])
		if err != nil {
			text = match[2]
		}
		fields[match[1]] = text
	}
	return report.Report{
		Role: fields["role"], RemoteAddr: fields["remote_addr"], ServerName: fields["server_name"], PeerSubject: fields["peer_subject"], Error: fields["error"],
		PostQuantumKeyExchange: fields[verdictField] == "true", WhyClassical: report.Reason(fields["why_classical"]),
		PostQuantumAuthentication: fields["post_quantum_authentication"] == "true", WhyClassicalAuthentication: report.Reason(fields["why_classical_authentication"]),
	}, fields["duration_ms"] != "" // the last of those that every report has
}

// peer names the other side. A client's port changes with each connection, so it is left out.
func peer(r report.Report) string {
	host, port, err := net.SplitHostPort(r.RemoteAddr)
	switch {
	case err != nil && r.Role == "client":
		return cmp.Or(r.ServerName, r.PeerSubject, "unknown")
	case err != nil:
		return cmp.Or(r.PeerSubject, "unknown")
	case r.Role == "client":
		return net.JoinHostPort(cmp.Or(r.ServerName, host), port)
	case r.PeerSubject != "":
		return r.PeerSubject + " at " + host
	}
	return host
}
