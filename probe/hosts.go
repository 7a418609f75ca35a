package probe

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/hybridtls/hybridtls/internal/safetext"
)

// MaxHosts limits the bytes of a list of targets.
const MaxHosts = 32 << 20

// ErrNotTLS marks an open port in a scan whose service has no TLS that a probe can ask for.
var ErrNotTLS = errors.New("is not probed")

// A hostList is the result of [ParseHosts].
type hostList struct {
	targets []string
	bad     []error
	notes   []error
}

const maxTargets, maxBadLines = 1 << 20, 1000

// full reports whether to stop reading, and then says why.
func (l *hostList) full() bool {
	if len(l.targets)+len(l.notes) < maxTargets && len(l.bad) < maxBadLines {
		return false
	}
	l.bad = append(l.bad, fmt.Errorf("the rest is not read, since a list may have %d targets and %d bad lines", maxTargets, maxBadLines))
	return true
}

// ParseHosts returns the targets in a list that has one on each line, in a spreadsheet's CSV, or in
// nmap's XML. It passes over blank lines and comments, which begin with "#". For each bad line it
// returns an error with that line's number, and goes on. Among those errors may be [ErrNotTLS].
func ParseHosts(list []byte) (targets []string, badLines []error) {
	if len(list) > MaxHosts {
		return nil, []error{fmt.Errorf("it is over the limit of %d bytes for a list of targets", MaxHosts)}
	}
	text, err := safetext.Decode(list)
	if err != nil {
		return nil, []error{err}
	}
	var l hostList
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("<")) {
		l.readScan(text)
	} else {
		l.readTable(cleaner.Replace(string(text)))
	}
	return l.targets, append(l.bad, l.notes...)
}

var (
	cleaner = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "") // a mark stays where two files were joined
	comment = regexp.MustCompile(`(^|\s)#`)

	targetColumn = regexp.MustCompile(`(?i)^(target|endpoint|url|uri|host ?name|host|fqdn|domain|server|ip address|address|ip)s?(:port)?$`)
	nameOnly     = regexp.MustCompile(`^[\w-]+(\.[\w-]+)+$`)
	timeOfDay    = regexp.MustCompile(`^\d+:\d+$`)
	separator    = regexp.MustCompile(`[,;|\s]+`)
)

// readTable takes a plain list for a table of one column.
func (l *hostList) readTable(text string) {
	const maxLine = 64 << 10
	var bare strings.Builder
	for line := range strings.Lines(text) {
		if len(line) > maxLine {
			l.bad = append(l.bad, fmt.Errorf("a line is over the limit of %d bytes", maxLine))
			return
		}
		bare.WriteString(withoutComment(line))
	}
	text = bare.String()
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	table := csv.NewReader(strings.NewReader(text))
	table.Comma = slices.MaxFunc([]rune(",;\t"), func(a, b rune) int { return strings.Count(first, string(a)) - strings.Count(first, string(b)) })
	table.FieldsPerRecord, table.LazyQuotes = -1, true
	column, port := -1, -1
	for isFirst := true; !l.full(); {
		row, err := table.Read()
		if err != nil {
			if err != io.EOF {
				l.bad = append(l.bad, err)
			}
			return
		}
		line, _ := table.FieldPos(0)
		whole := strings.TrimSpace(strings.Join(row, string(table.Comma)))
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
		}
		if strings.Join(row, "") == "" {
			continue
		}
		if isFirst {
			if isFirst = false; !strings.ContainsAny(strings.ReplaceAll(strings.ToLower(whole), ":port", ""), ".:") {
				column = slices.IndexFunc(row, targetColumn.MatchString)
				port = slices.IndexFunc(row, func(name string) bool { return strings.EqualFold(name, "port") })
				if column >= 0 || len(row) > 1 {
					continue
				}
			}
		}
		if strings.Contains(whole, "@") && len(row) > 1 && CheckTarget(whole) == nil && CheckTarget(row[0]) != nil { // a password with a comma
			row = []string{whole}
		}
		if err := l.addRow(row, column, port); err != nil {
			l.bad = append(l.bad, fmt.Errorf("line %d: %w", line, err))
		}
	}
}

// withoutComment leaves a "#" alone that may be in the midst of a table's row.
func withoutComment(line string) string {
	at := comment.FindStringIndex(line)
	if at == nil {
		return line
	}
	if before := strings.TrimSpace(line[:at[0]]); before == "" || isTarget(before) || !strings.ContainsAny(line[at[1]:], ",;\t") {
		return before + "\n"
	}
	return line
}

func isTarget(word string) bool { return !timeOfDay.MatchString(word) && CheckTarget(word) == nil }

// addRow takes the targets of one column, or of all if that is -1. It fails rather than leave one out.
func (l *hostList) addRow(row []string, column, port int) error {
	if column >= len(row) {
		return errors.New("it lacks the column of targets")
	}
	if column >= 0 && port >= 0 && port < len(row) && !isTarget(row[column]) {
		row[column] = net.JoinHostPort(row[column], row[port])
	}
	var found []string
	for i, cell := range row {
		words := separator.Split(cell, -1)
		if strings.Contains(cell, "@") && !slices.ContainsFunc(words[1:], isTarget) {
			words = []string{cell}
		}
		switch hasTarget := slices.ContainsFunc(words, isTarget); {
		case hasTarget && column >= 0 && i != column:
			return fmt.Errorf("column %d has a target too; give that a row of its own, or take the column out", i+1)
		case hasTarget && strings.ContainsAny(cell, " \t\n"):
			return errors.New("there is more than one word on it")
		case hasTarget, i == column, column < 0 && nameOnly.MatchString(cell):
			for _, word := range words {
				if isTarget(word) {
					found = append(found, word)
				} else if !hasTarget || nameOnly.MatchString(word) {
					return cmp.Or(CheckTarget(word), errors.New("it has no target"))
				}
			}
		}
	}
	if len(found) == 0 {
		return cmp.Or(CheckTarget(strings.Join(row, ",")), errors.New("it has no target"))
	}
	l.targets = append(l.targets, found...)
	return nil
}

// A scannedHost is the part of nmap's element "host" that names targets (nmap.dtd).
type scannedHost struct {
	Addresses []struct {
		Addr string `xml:"addr,attr"`
		Type string `xml:"addrtype,attr"`
	} `xml:"address"`
	Names []struct {
		Name string `xml:"name,attr"`
		Type string `xml:"type,attr"`
	} `xml:"hostnames>hostname"`
	Ports []struct {
		Protocol string `xml:"protocol,attr"`
		Number   string `xml:"portid,attr"`
		State    struct {
			State string `xml:"state,attr"`
		} `xml:"state"`
		Service struct {
			Name   string `xml:"name,attr"`
			Tunnel string `xml:"tunnel,attr"`
		} `xml:"service"`
	} `xml:"ports>port"`
}

// scanSchemes has the services of nmap's that a probe does not reach by a bare handshake. Those with "" it does not reach at all.
var scanSchemes = map[string]string{
	"smtp": "smtp://", "submission": "smtp://", "imap": "imap://", "pop3": "pop3://", "ldap": "ldap://", "postgresql": "postgres://", "mysql": "mysql://",
	"ssh": "", "http": "", "domain": "", "telnet": "", "ftp": "", "rpcbind": "", "msrpc": "", "netbios-ssn": "", "microsoft-ds": "",
}

// maxScannedHost limits the elements of one host, which may have every port.
const maxScannedHost = 1 << 19

func (l *hostList) readScan(text []byte) {
	in := xml.NewDecoder(bytes.NewReader(text))
	for !l.full() {
		token, err := in.Token()
		if element, _ := token.(xml.StartElement); element.Name.Local == "host" {
			own, _, _ := bytes.Cut(text[in.InputOffset():], []byte("</host>"))
			var host scannedHost
			if bytes.Count(own, []byte("<")) > maxScannedHost {
				err = fmt.Errorf("a host has more than %d elements", maxScannedHost)
			} else if err = in.DecodeElement(&host, &element); err == nil {
				l.addScanned(&host)
			}
		}
		if err != nil {
			if err != io.EOF {
				l.bad = append(l.bad, fmt.Errorf("the scan is not whole: %w", err))
			}
			return
		}
	}
}

func (l *hostList) addScanned(host *scannedHost) {
	var name string
	for _, n := range host.Names {
		if n.Type == "user" { // and not one that the address claims for itself
			name = cmp.Or(name, n.Name)
		}
	}
	for _, a := range host.Addresses {
		if a.Type != "mac" {
			name = cmp.Or(name, a.Addr)
		}
	}
	for _, port := range host.Ports {
		target, service := net.JoinHostPort(name, port.Number), port.Service.Name
		scheme, listed := scanSchemes[service]
		switch {
		case !strings.HasPrefix(port.State.State, "open"):
			continue
		case port.Protocol == "udp" && (service == "https" || service == "quic"):
			target = "quic://" + target
		case port.Protocol == "tcp" && port.Service.Tunnel == "ssl":
		case port.Protocol != "tcp", listed && scheme == "":
			l.notes = append(l.notes, fmt.Errorf("%s, which is %.20q over %.8s, %w", quote(target), service, port.Protocol, ErrNotTLS))
			continue
		default:
			target = scheme + target
		}
		if err := CheckTarget(target); err != nil || name == "" {
			l.bad = append(l.bad, cmp.Or(err, errors.New("a host has no address")))
		} else {
			l.targets = append(l.targets, target)
		}
	}
}
