package render

import (
	"bytes"
	"io"
	"path/filepath"
	"unicode/utf8"

	"github.com/winnow/winnow/internal/mutate"
)

// The parts of a mutation-testing-report-schema document.
type (
	schemaReport struct {
		SchemaVersion string                     `json:"schemaVersion"`
		Thresholds    map[string]int             `json:"thresholds"`
		ProjectRoot   string                     `json:"projectRoot"`
		Framework     map[string]string          `json:"framework"`
		Config        schemaRun                  `json:"config"`
		Files         map[string]*schemaFile     `json:"files"`
		TestFiles     map[string]*schemaTestFile `json:"testFiles"`
	}
	schemaFile struct {
		Language string         `json:"language"`
		Source   string         `json:"source"`
		Mutants  []schemaMutant `json:"mutants"`
	}
	schemaMutant struct {
		ID           string         `json:"id"`
		MutatorName  string         `json:"mutatorName"`
		Location     schemaLocation `json:"location"`
		Replacement  string         `json:"replacement"`
		Status       string         `json:"status"`
		StatusReason string         `json:"statusReason,omitempty"`
		CoveredBy    []string       `json:"coveredBy,omitempty"`
		KilledBy     []string       `json:"killedBy,omitempty"`
	}
	schemaLocation struct {
		Start schemaPosition `json:"start"`
		End   schemaPosition `json:"end"`
	}
	schemaPosition struct {
		Line   int `json:"line"`
		Column int `json:"column"`
	}
	schemaTestFile struct {
		Tests []schemaTest `json:"tests"`
	}
	schemaTest struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	}

	// schemaRun holds, in the schema's one free-form object, the facts that have no other place.
	schemaRun struct {
		Score     float64          `json:"score"`
		WeakScore float64          `json:"weakScore"`
		Undecided int              `json:"undecided"`
		Reused    int              `json:"reused"`
		Excluded  []schemaExcluded `json:"excludedTests"`
	}
	schemaExcluded struct {
		Test   string `json:"test"`
		Reason string `json:"reason"`
	}
)

var schemaStatuses = [...]string{
	mutate.NoCoverage: "NoCoverage", mutate.Survived: "Survived", mutate.Accepted: "Ignored", mutate.Killed: "Killed", mutate.Timeout: "Timeout",
}

// MutationJSON prints a report as a mutation-testing-report-schema document. Paths are relative to dir.
func MutationJSON(w io.Writer, r *mutate.Report, dir, version string) error {
	totals := r.Totals()
	doc := schemaReport{
		SchemaVersion: "1", Thresholds: map[string]int{"high": 80, "low": 60}, ProjectRoot: dir,
		Framework: map[string]string{"name": "winnow", "version": version},
		Config:    schemaRun{totals.Score(), totals.WeakScore(), totals.ByStatus[mutate.Undecided], r.Reused, []schemaExcluded{}},
		Files:     map[string]*schemaFile{}, TestFiles: map[string]*schemaTestFile{},
	}
	for _, e := range r.Excluded {
		doc.Config.Excluded = append(doc.Config.Excluded, schemaExcluded{e.String(), e.Why})
	}
	for _, t := range r.Tests {
		if doc.TestFiles[t.Package] == nil {
			doc.TestFiles[t.Package] = new(schemaTestFile)
		}
		doc.TestFiles[t.Package].Tests = append(doc.TestFiles[t.Package].Tests, schemaTest{t.String(), t.Name})
	}
	idsOf := func(tests []*mutate.Test) (list []string) {
		for _, t := range tests {
			list = append(list, t.String())
		}
		return list
	}
	for _, f := range r.Files {
		file := &schemaFile{"go", string(f.Text), []schemaMutant{}}
		doc.Files[filepath.ToSlash(relative(dir, f.Path))] = file
		for _, m := range f.Results {
			out := schemaMutant{ID: m.ID, MutatorName: m.Operator, Status: schemaStatuses[m.Status], CoveredBy: idsOf(m.ReachedBy), KilledBy: idsOf(m.KilledBy)}
			out.Location, out.Replacement = placeMutant(f.Text, m)
			if m.Status == mutate.Accepted {
				out.StatusReason = "accepted in the baseline"
			} else if m.Status == mutate.Survived && !m.Infected {
				out.StatusReason = "it never changes a value"
			}
			if m.Status != mutate.Undecided {
				file.Mutants = append(file.Mutants, out)
			}
		}
	}
	return writeJSON(w, doc)
}

// placeMutant gives a mutant's place and replacement. The schema does not say whether columns count bytes,
// characters or UTF-16 units, so where those would differ the place is widened until they agree.
func placeMutant(text []byte, m *mutate.Result) (schemaLocation, string) {
	at, replacement := schemaLocation{schemaPosition{m.Line, m.Column}, schemaPosition{m.EndLine, m.EndColumn}}, m.Replacement
	lead := text[m.Span.Start-m.Column+1 : m.Span.Start]
	if wide := bytes.IndexFunc(lead, func(r rune) bool { return r >= utf8.RuneSelf }); wide >= 0 {
		at.Start.Column, replacement = wide+1, string(lead[wide:])+replacement
	}
	if last := text[m.Span.End-m.EndColumn+1 : m.Span.End]; utf8.RuneCount(last) != len(last) {
		if rest, _, found := bytes.Cut(text[m.Span.End:], []byte("\n")); found {
			at.End, replacement = schemaPosition{m.EndLine + 1, 1}, replacement+string(rest)+"\n"
		} else {
			at.End.Column = utf8.RuneCount(last) + 1
		}
	}
	return at, replacement
}
