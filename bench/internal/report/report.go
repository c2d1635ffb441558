// Package report turns the figures of single runs into medians and verdicts,
// and writes them as Markdown or JSON.
package report

import (
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/host"
)

// Report is all that one invocation found.
type Report struct {
	Started  time.Time    `json:"started"`
	Machine  host.Machine `json:"machine"`
	Programs []Program    `json:"programs"`
	Method   Method       `json:"method"`
	// Caveats say why the figures are not fit to quote, if they are not.
	Caveats  []string  `json:"caveats,omitempty"`
	Sections []Section `json:"suites"`
}

// Program is a server that took part.
type Program struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Method is the load that every system got.
type Method struct {
	PayloadBytes int     `json:"payloadBytes"`
	Topics       int     `json:"topics"`
	Runs         int     `json:"runs"`
	RunSeconds   float64 `json:"runSeconds"`
}

// Section is the outcome of one suite.
type Section struct {
	Suite    string    `json:"name"`
	Title    string    `json:"title"`
	Rows     []Row     `json:"rows"`
	Verdicts []Verdict `json:"verdicts,omitempty"`
}

// Row is one subject in one mode. If any of its runs failed it has no series.
type Row struct {
	Subject string   `json:"subject"`
	Mode    string   `json:"mode,omitempty"`
	Series  []Series `json:"figures,omitempty"`
	Failure string   `json:"failure,omitempty"`
}

// Measure is a kind of figure.
type Measure struct {
	Name           string `json:"measure"`
	Unit           string `json:"unit"`
	HigherIsBetter bool   `json:"higherIsBetter"`
}

// Series is one measure over all runs.
type Series struct {
	Measure
	Median float64   `json:"median"`
	Runs   []float64 `json:"runs"`
}

// Figures is what one run measured.
type Figures []Figure

// Figure is one measured value.
type Figure struct {
	Measure Measure
	Value   float64
}

// Add takes in the figures of one more run.
func (r *Row) Add(figures Figures) {
	for _, figure := range figures {
		series := r.find(figure.Measure)
		if series == nil {
			r.Series = append(r.Series, Series{Measure: figure.Measure})
			series = &r.Series[len(r.Series)-1]
		}
		series.Runs = append(series.Runs, figure.Value)
		series.Median = median(series.Runs)
	}
}

// Fail drops the row's figures: a median of the runs that happened to work
// would flatter the system.
func (r *Row) Fail(err error) { r.Series, r.Failure = nil, err.Error() }

// Label names the row in a sentence.
func (r *Row) Label() string {
	if r.Mode == "" {
		return r.Subject
	}
	return r.Subject + " (" + r.Mode + ")"
}

func (r *Row) find(measure Measure) *Series {
	for i := range r.Series {
		if r.Series[i].Measure == measure {
			return &r.Series[i]
		}
	}
	return nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Failures counts the rows that have a failed run.
func (r *Report) Failures() (count int) {
	for _, section := range r.Sections {
		for _, row := range section.Rows {
			if row.Failure != "" {
				count++
			}
		}
	}
	return count
}

// WriteJSON writes the report with the figure of every run.
func (r *Report) WriteJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
