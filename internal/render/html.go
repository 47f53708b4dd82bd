package render

import (
	"crypto/sha256"
	_ "embed" // for the viewer
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"

	"github.com/winnow/winnow/internal/report"
)

var (
	//go:embed viewer/page.js
	pageScript string
	//go:embed viewer/charts.js
	chartScript string
	//go:embed viewer/source.js
	sourceScript string
	//go:embed viewer/page.css
	pageStyle string
)

// The policy lets nothing run or load but the one script. JSON as Go writes it has no < to end its element with.
const pageFrame = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-%s'">
<title>%s · winnow</title>
<style>%s</style>
<body>
<noscript>This report needs JavaScript.</noscript>
<script type="application/json" id="data">%s</script>
<script>%s</script>
`

// HTML returns a page as one file that needs no other.
func HTML(p *report.Page) ([]byte, error) {
	data, err := json.Marshal(p)
	script := "'use strict';\n" + chartScript + sourceScript + pageScript
	sum := sha256.Sum256([]byte(script))
	return fmt.Appendf(nil, pageFrame, base64.StdEncoding.EncodeToString(sum[:]), html.EscapeString(p.Title), pageStyle, data, script), err
}
