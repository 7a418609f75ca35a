package render

import (
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hybridtls/hybridtls/bench"
	"github.com/hybridtls/hybridtls/internal/safetext"
)

// Table writes an aligned table for each network, transport and mode, and then the
// bulk rates, the failures, the headroom of your own chains, and the environment.
func Table(w io.Writer, results *bench.Results) error {
	return writeText(w, summaries(results), slices.Concat(notes(results), []string{""}, provenance(results.Environment)))
}

// Details writes what [Table] leaves out: confidence intervals, bytes by
// message, every chain's headroom, handshakes per second and the primitives.
func Details(w io.Writer, results *bench.Results) error { return writeText(w, details(results), nil) }

func writeText(w io.Writer, sections []section, footer []string) error {
	var lines []string
	for _, s := range sections {
		lines = slices.Concat(lines, []string{safetext.Line(s.Title)}, s.align(), []string{""})
	}
	for _, line := range footer {
		lines = append(lines, safetext.Line(line))
	}
	_, err := io.WriteString(w, strings.TrimRight(strings.Join(lines, "\n"), "\n")+"\n")
	return err
}

// align sets text to the left and numbers to the right, which text/tabwriter cannot mix.
func (s section) align() (lines []string) {
	rows := append([][]string{s.Head}, s.Rows...)
	widths := make([]int, len(s.Head))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(safetext.Line(cell)))
		}
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cell = safetext.Line(cell)
			padding := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell))
			cells[i] = padding + cell
			if i < s.Labels {
				cells[i] = cell + padding
			}
		}
		lines = append(lines, strings.Join(cells, "  "))
	}
	lines[0] = strings.ToUpper(lines[0])
	return lines
}
