package render

import (
	"cmp"
	"html/template"
	"image/color"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/hybridtls/hybridtls/bench"
)

// A chapter is the plots of one question.
type chapter struct {
	Title, Note string
	Figures     []template.HTML
}

// drawChapters draws each plot for each transport and mode.
func drawChapters(rows []bench.Row) (chapters []chapter, err error) {
	for _, question := range []struct {
		title, note string
		draw        func([]bench.Row) ([]*figure, error)
	}{
		{"Bytes by message", "Both directions, without the transport's framing. crypto/tls does not tell its messages' sizes.", plotMessages},
		{"Latency against round-trip time", againstRTT.hint(rows), againstRTT.plot},
		{"The tail against loss", "A percentile that fell on a failed handshake is drawn at the timeout. " + againstLoss.hint(rows), againstLoss.plot},
		{"Bytes against CPU time", "Lower and further left is cheaper. A remote server's CPU time is not known.", plotCost},
	} {
		c := chapter{Title: question.title, Note: question.note}
		for _, part := range partition(rows, kind) {
			figures, err := question.draw(part)
			if err != nil {
				return nil, err
			}
			for _, f := range figures {
				svg, err := f.svg()
				if err != nil {
					return nil, err
				}
				c.Figures = append(c.Figures, svg)
			}
		}
		chapters = append(chapters, c)
	}
	return chapters, nil
}

// firstOfEach returns the first row of each pair of algorithms that has what a plot needs.
func firstOfEach(rows []bench.Row, usable func(bench.Row) bool) (first []bench.Row) {
	for _, part := range partition(rows, algorithms) {
		if i := slices.IndexFunc(part, usable); i >= 0 {
			first = append(first, part[i])
		}
	}
	return first
}

// pages splits series evenly over as few figures as can each be read.
func pages[T any](series []T, most int) [][]T {
	if len(series) == 0 {
		return nil
	}
	n := (len(series) + most - 1) / most
	return slices.Collect(slices.Chunk(series, (len(series)+n-1)/n))
}

// newBarFigure has a line for each of the rows. It reverses them, so that the first goes on top.
func newBarFigure(title, unit string, rows []bench.Row) *figure {
	slices.Reverse(rows)
	f := newFigure(title, unit, "")
	f.height = vg.Length(max(120, 70+17*len(rows)))
	var names []string
	for _, r := range rows {
		names = append(names, label(algorithms(r)))
	}
	f.NominalY(names...)
	return f
}

func newBars(values plotter.Values, fill color.Color) (*plotter.BarChart, error) {
	bars, err := plotter.NewBarChart(values, 12)
	if err == nil {
		bars.Horizontal, bars.Color, bars.LineStyle.Width = true, fill, 0
	}
	return bars, err
}

func plotMessages(rows []bench.Row) ([]*figure, error) {
	rows = firstOfEach(rows, func(r bench.Row) bool { return len(r.Messages) > 0 })
	if rows == nil {
		return nil, nil
	}
	f := newBarFigure(kind(rows[0]), "bytes", rows)
	var below *plotter.BarChart
	for i, message := range messageKinds {
		var sizes plotter.Values
		for _, r := range rows {
			sizes = append(sizes, float64(bytesByMessage(r)[i]))
		}
		bars, err := newBars(sizes, palette[i])
		if err != nil {
			return nil, err
		}
		if below != nil {
			bars.StackOn(below)
		}
		f.Add(bars)
		f.explain(message, bars)
		below = bars
	}
	fromZero(&f.X)
	return []*figure{f}, nil
}

// A sweep plots a percentile against one setting of the network, with the others held.
type sweep struct {
	x, y, flag string
	take       func(*bench.Network) float64 // returns the setting, and clears it
	value      func(bench.Row) float64
}

var (
	againstRTT = sweep{
		"round-trip time (ms)", "median handshake (ms)", "--rtt 10ms,50ms,200ms",
		func(n *bench.Network) (ms float64) { ms, n.RTT = float64(n.RTT)/1e6, 0; return ms },
		func(r bench.Row) float64 { return r.P50 },
	}
	againstLoss = sweep{
		"loss in each direction (%)", "95th percentile of the handshake (ms)", "--loss 0%,2%,5%,10%",
		func(n *bench.Network) (percent float64) { percent, n.Loss = 100*n.Loss, 0; return percent },
		func(r bench.Row) float64 { return r.P95 },
	}
)

// split returns the swept setting of a row's network, and the rest of it.
func (s sweep) split(r bench.Row) (x float64, rest bench.Network) {
	rest = *r.Network
	return s.take(&rest), rest
}

// sets returns the sets of rows whose networks differ in the swept setting
// alone. If there is none, it returns the rows of the first network.
func (s sweep) sets(rows []bench.Row) (sets [][]bench.Row, swept bool) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r bench.Row) bool { return r.Network == nil })
	all := partition(rows, func(r bench.Row) bench.Network { _, rest := s.split(r); return rest })
	for _, set := range all {
		if len(partition(set, networkName)) > 1 {
			sets = append(sets, set)
		}
	}
	if sets == nil {
		return all[:min(1, len(all))], false
	}
	return sets, true
}

func (s sweep) hint(rows []bench.Row) string {
	if _, swept := s.sets(rows); swept {
		return ""
	}
	return "For lines, measure on an emulated link with --sweep, or with a list such as " + s.flag + "."
}

func (s sweep) plot(rows []bench.Row) (figures []*figure, err error) {
	sets, swept := s.sets(rows)
	if !swept && len(sets) > 0 {
		return s.plotBars(sets[0])
	}
	for _, set := range sets {
		for _, page := range pages(partition(set, algorithms), len(palette)) {
			f := newFigure(s.title(set[0]), s.x, s.y)
			for i, series := range page {
				var points plotter.XYs
				for _, r := range series {
					x, _ := s.split(r)
					points = append(points, plotter.XY{X: x, Y: s.value(r)})
				}
				slices.SortFunc(points, func(a, b plotter.XY) int { return cmp.Compare(a.X, b.X) })
				line, marks, err := plotter.NewLinePoints(points)
				if err != nil {
					return nil, err
				}
				marks.GlyphStyle = glyph(i)
				line.Color, line.Width = marks.Color, 1.3
				if series[0].Baseline {
					line.Dashes = []vg.Length{4, 3}
				}
				f.Add(line, marks)
				f.explain(algorithms(series[0]), line, marks)
			}
			fromZero(&f.X)
			fromZero(&f.Y)
			figures = append(figures, f)
		}
	}
	return figures, nil
}

// plotBars is for the rows of one network, whose points would lie on top of each other. Baselines are grey.
func (s sweep) plotBars(rows []bench.Row) ([]*figure, error) {
	f := newBarFigure(kind(rows[0])+"; "+networkName(rows[0]), s.y, rows)
	var ends plotter.XYLabels
	for i, r := range rows {
		bar, err := newBars(plotter.Values{s.value(r)}, palette[0])
		if err != nil {
			return nil, err
		}
		if bar.XMin = float64(i); r.Baseline {
			bar.Color = palette[len(palette)-1]
		}
		f.Add(bar)
		ends.XYs, ends.Labels = append(ends.XYs, plotter.XY{X: s.value(r), Y: bar.XMin}), append(ends.Labels, timeCell(r, s.value(r)))
	}
	labels, err := plotter.NewLabels(ends)
	if err != nil {
		return nil, err
	}
	labels.Offset.X = 4
	for i := range labels.TextStyle {
		labels.TextStyle[i].Font, labels.TextStyle[i].YAlign = sans(9), draw.YCenter
	}
	f.Add(labels)
	fromZero(&f.X)
	f.X.Max *= 1.05 // for the longest bar's label
	return []*figure{f}, nil
}

// title names the settings that are held.
func (s sweep) title(r bench.Row) string {
	_, rest := s.split(r)
	return strings.TrimSuffix(kind(r)+"; "+strings.NewReplacer("RTT 0s, ", "", "RTT 0s", "").Replace(rest.String()), "; ")
}

func plotCost(rows []bench.Row) (figures []*figure, err error) {
	cpu := func(r bench.Row) float64 { return r.ClientCPUMS + r.ServerCPUMS }
	const shortest = 1e-3 // a logarithmic axis has no zero
	rows = firstOfEach(rows, func(r bench.Row) bool { return cpu(r) > shortest && r.BytesSent > 0 })
	for _, page := range pages(rows, 2*len(palette)) {
		f := newFigure(kind(rows[0]), "CPU time of both sides (ms, logarithmic)", "bytes in both directions")
		for i, r := range page {
			mark, err := plotter.NewScatter(plotter.XYs{{X: cpu(r), Y: float64(r.BytesSent + r.BytesReceived)}})
			if err != nil {
				return nil, err
			}
			mark.GlyphStyle = glyph(i)
			mark.Shape = solidShapes[i%len(solidShapes)]
			f.Add(mark)
			f.explain(algorithms(r), mark)
		}
		f.X.Scale, f.X.Tick.Marker, f.X.Min, f.X.Max = plot.LogScale{}, plot.TickerFunc(logTicks), f.X.Min/1.6, f.X.Max*1.6
		fromZero(&f.Y)
		figures = append(figures, f)
	}
	return figures, nil
}
