package render

import (
	_ "embed"
	"html/template"
	"io"

	"github.com/hybridtls/hybridtls/bench"
	"github.com/hybridtls/hybridtls/internal/safetext"
)

//go:embed report.html
var page string

// HTML writes one page with the tables and the plots. It has no script and loads nothing.
func HTML(w io.Writer, results *bench.Results) error {
	t, err := template.New("report").Funcs(template.FuncMap{"line": safetext.Line}).Parse(page)
	if err != nil {
		return err
	}
	chapters, err := drawChapters(results.Rows)
	if err != nil {
		return err
	}
	return t.Execute(w, map[string]any{
		"Provenance": provenance(results.Environment),
		"Notes":      notes(results),
		"Chapters":   chapters,
		"Summaries":  summaries(results),
		"Details":    details(results),
	})
}
