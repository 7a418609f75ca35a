package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/report"
)

// printJSON prints value on one line. It escapes the characters that
// encoding/json lets through and that a terminal would act on.
func printJSON(w io.Writer, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var line strings.Builder
	for _, r := range string(text) {
		if unicode.IsPrint(r) {
			line.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&line, `\u%04x`, unit)
		}
	}
	_, err = fmt.Fprintln(w, line.String())
	return err
}

// printTable aligns the cells of rows, and escapes them.
func printTable(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = safetext.Line(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

// reportRows returns a report as labels and values, for people.
func reportRows(r report.Report) [][]string {
	judged := func(name string, postQuantum bool, why report.Reason) string {
		if postQuantum {
			return name + ", post-quantum"
		}
		return strings.TrimPrefix(name+", not post-quantum: "+why.Explain(), ", ")
	}
	rows := [][]string{
		{"protocol", fmt.Sprintf("%s over %s, %s", r.Version, strings.ToUpper(r.Transport), r.CipherSuite)},
		{"key exchange", judged(r.Group, r.PostQuantumKeyExchange, r.WhyClassical)},
		{"authentication", judged(r.Signature, r.PostQuantumAuthentication, r.WhyClassicalAuthentication)},
	}
	if r.ECHAccepted {
		kind := map[bool]string{true: "post-quantum", false: "not known to be post-quantum"}[r.PostQuantumECH]
		rows = append(rows, []string{"encrypted hello", cmp.Or(r.ECHKEM, "accepted") + ", " + kind})
	}
	for _, row := range [][]string{{"server name", r.ServerName}, {"peer", r.PeerSubject}, {"trust anchor", r.TrustAnchor}, {"application", r.ALPN}} {
		if row[1] != "" {
			rows = append(rows, row)
		}
	}
	handshake := fmt.Sprintf("resumed: %s, retried: %s", yesNo(r.Resumed), yesNo(r.Retried))
	if r.BytesSent > 0 {
		handshake += fmt.Sprintf(", %d bytes sent, %d received, %.1f ms", r.BytesSent, r.BytesReceived, r.DurationMS)
	}
	return append(rows, []string{"handshake", handshake})
}
