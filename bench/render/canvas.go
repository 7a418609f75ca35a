package render

import (
	"fmt"
	"html"
	"html/template"
	"image/color"
	"math"
	"regexp"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/hybridtls/hybridtls/internal/safetext"
)

// palette is Okabe and Ito's, which most colour-blind readers can tell apart,
// with grey for its yellow.
var palette = []color.Color{
	color.RGBA{0x00, 0x72, 0xB2, 0xFF}, color.RGBA{0xE6, 0x9F, 0x00, 0xFF}, color.RGBA{0x00, 0x9E, 0x73, 0xFF}, color.RGBA{0xD5, 0x5E, 0x00, 0xFF},
	color.RGBA{0xCC, 0x79, 0xA7, 0xFF}, color.RGBA{0x56, 0xB4, 0xE9, 0xFF}, color.Black, color.Gray{0x99},
}

// Series often lie on top of each other, so their marks differ, and are open.
var shapes = []draw.GlyphDrawer{draw.RingGlyph{}, draw.SquareGlyph{}, draw.TriangleGlyph{}, draw.CrossGlyph{}, draw.PlusGlyph{}}

func glyph(series int) draw.GlyphStyle {
	return draw.GlyphStyle{Color: palette[series%len(palette)], Shape: shapes[series%len(shapes)], Radius: 4}
}

// Points seldom coincide, and are easier to find when filled.
var solidShapes = []draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}, draw.PyramidGlyph{}}

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

// A figure is a plot with its legend beside it, where it covers nothing.
type figure struct {
	*plot.Plot
	legend plot.Legend
	names  []string
	height vg.Length
}

func newFigure(title, x, y string) *figure {
	f := &figure{Plot: plot.New(), legend: plot.NewLegend(), height: 280}
	f.Title.Text, f.Title.TextStyle.Font, f.Title.Padding = safetext.Line(title), sans(11), 8
	f.X.Label.Text, f.Y.Label.Text = x, y
	for _, axis := range []*plot.Axis{&f.X, &f.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font, axis.Label.Padding = sans(10), sans(9), 4
		axis.Tick.Marker = plot.TickerFunc(roundTicks)
	}
	f.legend.TextStyle.Font, f.legend.Top, f.legend.Left, f.legend.Padding, f.legend.YOffs = sans(9), true, true, 4, -20
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{0xE6}, color.Gray{0xE6}
	f.Add(grid)
	return f
}

// label makes a name safe and short enough to leave room for the plot.
func label(name string) string {
	const longest = 60
	if runes := []rune(safetext.Line(name)); len(runes) > longest {
		return string(runes[:longest-1]) + "…"
	}
	return safetext.Line(name)
}

func (f *figure) explain(name string, marks ...plot.Thumbnailer) {
	f.names = append(f.names, label(name))
	f.legend.Add(label(name), marks...)
}

// fromZero extends an axis to zero, and a little past its data.
func fromZero(axis *plot.Axis) { axis.Min, axis.Max = 0, 1.05*max(axis.Max, 1) }

func tick(value float64) plot.Tick {
	return plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'g', 7, 64)}
}

// roundTicks are at most about eight multiples of 1, 2 or 5 times a power of ten, from zero.
func roundTicks(_, high float64) (ticks []plot.Tick) {
	step := math.Pow(10, math.Floor(math.Log10(high/8)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if high/(step*factor) <= 8 {
			for i := 0.0; i*step*factor <= high; i++ {
				ticks = append(ticks, tick(i*step*factor))
			}
			break
		}
	}
	return ticks
}

// logTicks are 1, 2 and 5 times the powers of ten.
func logTicks(low, high float64) (ticks []plot.Tick) {
	for power := math.Pow(10, math.Floor(math.Log10(low))); power <= high; power *= 10 {
		for _, value := range []float64{power, 2 * power, 5 * power} {
			if value >= low && value <= high {
				ticks = append(ticks, tick(value))
			}
		}
	}
	return ticks
}

// svg draws the figure as an element of a page. vgsvg escapes all text.
func (f *figure) svg() (template.HTML, error) {
	const width, gap = 760, 12
	var legendWidth vg.Length
	for _, name := range f.names {
		legendWidth = max(legendWidth, f.legend.TextStyle.Width(name)+f.legend.ThumbnailWidth+2*gap)
	}
	canvas := vgsvg.New(width, f.height)
	whole := draw.New(canvas)
	whole.SetColor(color.White)
	whole.Fill(whole.Rectangle.Path())
	f.Draw(draw.Crop(whole, gap/2, -legendWidth, gap/2, -gap/2))
	f.legend.Draw(draw.Crop(whole, width-legendWidth+gap, 0, 0, 0))
	var text strings.Builder
	if _, err := canvas.WriteTo(&text); err != nil {
		return "", err
	}
	_, element, ok := strings.Cut(text.String(), "<svg")
	if !ok {
		return "", fmt.Errorf("render: the plot %q has no svg element", f.Title.Text)
	}
	// Arial has the same widths as the font with which the text was laid out.
	element = strings.ReplaceAll(element, "font-family:Liberation Sans;", "font-family:Liberation Sans,Arial,sans-serif;")
	return template.HTML("<svg" + textElement.ReplaceAllStringFunc(element, fixWidth)), nil
}

var textElement = regexp.MustCompile(`<text [^>]*font-size:([0-9.]+)px[^>]*>([^<]*)`)

// fixWidth holds a text to the width that was left for it, in a browser that has neither font.
func fixWidth(element string) string {
	match := textElement.FindStringSubmatch(element)
	size, _ := strconv.ParseFloat(match[1], 64)
	face := font.DefaultCache.Lookup(sans(0), vg.Length(size))
	width := face.Width(html.UnescapeString(match[2]))
	return fmt.Sprintf(`<text textLength="%.1f" lengthAdjust="spacingAndGlyphs"%s`, width, strings.TrimPrefix(element, "<text"))
}
