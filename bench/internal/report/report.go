// Package report turns the figures of single runs into medians and verdicts,
// and writes them as Markdown or JSON.
package report

import (
	"encoding/json"
	"errors"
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
	Subject   string     `json:"subject"`
	Mode      string     `json:"mode,omitempty"`
	Series    []Series   `json:"figures,omitempty"`
	Timelines []Timeline `json:"timelines,omitempty"`
	// Remark says why figures are missing from a row that did not fail.
	Remark  string `json:"remark,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// Timeline is one measure through a run. All of a row's have the same moments.
type Timeline struct {
	Measure
	Points []Point `json:"points"`
}

// Point is a value at some moment of a run.
type Point struct {
	Seconds float64 `json:"seconds"`
	Value   float64 `json:"value"`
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
	// At, if set, is the time since the run began, and puts the value on a [Timeline].
	At time.Duration
}

// Add takes in the figures of one more run.
func (r *Row) Add(figures Figures) {
	for _, figure := range figures {
		if figure.At > 0 {
			r.addPoint(figure)
			continue
		}
		series := r.find(figure.Measure)
		if series == nil {
			r.Series = append(r.Series, Series{Measure: figure.Measure})
			series = &r.Series[len(r.Series)-1]
		}
		series.Runs = append(series.Runs, figure.Value)
		series.Median = Median(series.Runs)
	}
}

func (r *Row) addPoint(figure Figure) {
	i := slices.IndexFunc(r.Timelines, func(t Timeline) bool { return t.Measure == figure.Measure })
	if i < 0 {
		i, r.Timelines = len(r.Timelines), append(r.Timelines, Timeline{Measure: figure.Measure})
	}
	r.Timelines[i].Points = append(r.Timelines[i].Points, Point{figure.At.Seconds(), figure.Value})
}

// Median returns the row's figure for a measure, if it has one.
func (r *Row) Median(measure Measure) (_ float64, found bool) {
	if series := r.find(measure); series != nil {
		return series.Median, true
	}
	return 0, false
}

// KeepOnly drops the row's other figures, and says why.
func (r *Row) KeepOnly(measure Measure, remark string) {
	r.Series, r.Remark = slices.DeleteFunc(r.Series, func(s Series) bool { return s.Measure != measure }), remark
}

// Fail drops the row's figures: a median of the runs that happened to work
// would flatter the system.
func (r *Row) Fail(err error) { r.Series, r.Timelines, r.Failure = nil, nil, err.Error() }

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

// Median takes at least one value.
func Median(values []float64) float64 {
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

// ReadJSON reads what WriteJSON wrote.
func ReadJSON(in io.Reader) (*Report, error) {
	r := new(Report)
	if err := json.NewDecoder(in).Decode(r); err != nil {
		return nil, err
	}
	if len(r.Sections) == 0 {
		return nil, errors.New("it has no suites")
	}
	return r, nil
}

// WriteJSON writes the report with the figure of every run.
func (r *Report) WriteJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
