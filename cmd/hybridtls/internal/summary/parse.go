package summary

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/hybridtls/hybridtls/report"
)

type kind int

const (
	isOther kind = iota
	isReport
	isLoss
	isDamaged
)

// An entry is one line of a log, with those fields of a report that a summary needs.
type entry struct {
	kind kind
	time string
	report.Report

	verdicts int // how often the field that every report has was there
}

const verdictField = "post_quantum_key_exchange"

// Any large part of a report has one of reportSigns. lossSigns are how we, journald and rsyslog admit a loss.
var (
	reportSigns = []string{
		"post_quantum_", "why_classical", "offered_signatures", `"from":"client","bytes"`, "msg=connection ", "transport=tcp role=", "transport=quic role=",
		".transport=tcp ", ".transport=quic ",
		`"transport":"tcp","version"`, `"transport":"tcp","role"`, `"transport":"quic","version"`, `"transport":"quic","role"`,
	}
	lossSigns = []string{
		`"event":"lost"`, "event=lost", "so reports are being lost", "have been lost", " messages from ", "messages lost due to", " blob data]",
	}
)

// parse reads JSON or the text format of log/slog, after any prefix.
func parse(line string) (e entry) {
	has := func(sign string) bool { return strings.Contains(line, sign) }
	object, text := strings.Index(line, `{"`), strings.Index(line, "transport=")
	isJSON := object >= 0 && (text < 0 || object < text)
	switch {
	case has(unreadable):
		return entry{kind: isDamaged}
	case !has(verdictField):
	case isJSON && gjson.Valid(line[object:]):
		e.readJSON(gjson.Parse(line[object:]), 0)
	case !isJSON && !e.readText(line):
		return entry{kind: isDamaged}
	}
	switch {
	case e.verdicts == 1 && isConsistent(&e.Report):
		e.kind = isReport
	case slices.ContainsFunc(reportSigns, has), strings.HasPrefix(`{"`, line),
		(object == 0 || isJSON && strings.HasPrefix(line[object:], `{"time"`)) && !gjson.Valid(line[object:]):
		return entry{kind: isDamaged}
	case slices.ContainsFunc(lossSigns, has) && (!has(" messages from ") || has("Suppressed ")):
		e.kind = isLoss
	}
	return e
}

// before reports whether the entry is known to be older than t.
func (e *entry) before(t time.Time) bool {
	at, err := time.Parse(time.RFC3339, e.time)
	return err == nil && at.Before(t)
}

// readJSON also finds a report that is one attribute among a program's others.
func (e *entry) readJSON(object gjson.Result, depth int) {
	const deepest = 3
	var nested []gjson.Result
	own := entry{time: e.time}
	for key, value := range object.ForEach {
		switch {
		case key.Str == "ratings" || key.Str == "rule_files":
			for name, value := range value.ForEach {
				own.set(key.Str+"."+name.Str, value.String())
			}
		case value.IsObject():
			nested = append(nested, value)
		case value.IsArray():
			if list := own.list(key.Str); list != nil {
				for _, name := range value.ForEach {
					*list = append(*list, name.Str)
				}
			}
		case value.Type != gjson.Number:
			own.set(key.Str, value.String())
		}
	}
	if e.time = own.time; own.verdicts > 0 {
		own.verdicts += e.verdicts
		*e = own
	} else if depth < deepest {
		for _, value := range nested {
			e.readJSON(value, depth+1)
		}
	}
}

// readText reports whether the line has all that such a report must.
func (e *entry) readText(line string) (whole bool) {
	var group string // the prefix of the report's keys
	var afterStart bool
	for line != "" {
		key, rest, _ := strings.Cut(line, "=")
		key = key[strings.LastIndexByte(key, ' ')+1:]
		value, _, _ := strings.Cut(rest, " ")
		size := len(value)
		if strings.HasPrefix(rest, `"`) {
			quoted, err := strconv.QuotedPrefix(rest)
			if err != nil {
				return false
			}
			size = len(quoted)
			value, _ = strconv.Unquote(quoted)
		}
		line = rest[size:]
		if start, ok := strings.CutSuffix(key, "transport"); ok && (value == "tcp" || value == "quic") {
			if afterStart { // another report has been written on to a torn one
				return false
			}
			group, afterStart = start, true
		}
		key, within := strings.CutPrefix(key, group)
		if !within || !afterStart && key != "time" {
			continue
		}
		if list := e.list(key); list != nil {
			*list = strings.Fields(strings.Trim(value, "[]"))
		}
		e.set(key, value)
		whole = whole || key == "duration_ms"
	}
	return whole
}

func (e *entry) list(key string) *[]string {
	switch key {
	case "offered_groups":
		return &e.OfferedGroups
	case "offered_signatures":
		return &e.OfferedSignatures
	}
	return nil
}

func (e *entry) set(key, value string) {
	switch key {
	case "time":
		e.time = value
	case verdictField:
		e.PostQuantumKeyExchange = value == "true"
		e.verdicts++
	case "post_quantum_authentication":
		e.PostQuantumAuthentication = value == "true"
	case "why_classical":
		e.WhyClassical = report.Reason(value)
	case "why_classical_authentication":
		e.WhyClassicalAuthentication = report.Reason(value)
	case "role":
		e.Role = value
	case "engine":
		e.Engine = value
	case "resumed":
		e.Resumed = value == "true"
	case "remote_addr":
		e.RemoteAddr = value
	case "local_addr":
		e.LocalAddr = value
	case "server_name":
		e.ServerName = value
	case "dialed_name":
		e.DialedName = value
	case "peer_subject":
		e.PeerSubject = value
	case "error":
		e.Error = value
	case "ratings.key_exchange":
		e.Ratings.KeyExchange = value
	case "ratings.past":
		e.Ratings.Past = value
	case "ratings.own":
		e.Ratings.Own = value
	case "ratings.peer":
		e.Ratings.Peer = value
	case "ratings.spare":
		e.Ratings.Spare = value == "true"
	case "rule_files.trust":
		e.RuleFiles.Trust = value
	case "rule_files.chain":
		e.RuleFiles.Chain = value
	}
}
