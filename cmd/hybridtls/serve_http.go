package main

import (
	"html/template"
	"net/http"
	"strings"

	"github.com/hybridtls/hybridtls/httpext"
	"github.com/hybridtls/hybridtls/internal/safetext"
	"github.com/hybridtls/hybridtls/quicext"
)

var reportPage = template.Must(template.New("").Funcs(template.FuncMap{"text": safetext.Line}).Parse(`<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<link rel="icon" href="data:,">
<title>This connection</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 50em; margin: 3em auto; padding: 0 1em }
th { text-align: left; vertical-align: top; padding-right: 2em; white-space: nowrap }
</style>
<h1>This connection</h1>
<table>
{{range .}}<tr><th>{{index . 0}}<td>{{index . 1 | text}}
{{end}}</table>
`))

func serveReport(w http.ResponseWriter, r *http.Request) {
	report, ok := httpext.RequestReport(r)
	if !ok {
		report = quicext.ReportOf(r.TLS)
	}
	report.RemoteAddr = r.RemoteAddr
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if strings.Contains(r.Header.Get("Accept"), "text/html") {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		reportPage.Execute(w, append(reportRows(report), []string{"request", r.Proto}))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	printJSON(w, report)
}
