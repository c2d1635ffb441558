package chart

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/report"
)

var rate = report.Measure{Name: "rate", HigherIsBetter: true}

type drawing struct {
	Texts []string `xml:"text"`
	Boxes []struct {
		Width float64 `xml:"width,attr"`
	} `xml:"rect"`
}

func drawn(t *testing.T, panel Panel, rows ...report.Row) (d drawing) {
	t.Helper()
	dir := t.TempDir()
	if err := Write(dir, []Chart{{File: "a.svg", Panels: []Panel{panel}}}, &report.Report{Sections: []report.Section{{Suite: "s", Rows: rows}}}); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join(dir, "a.svg"))
	if err == nil {
		err = xml.Unmarshal(text, &d)
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestBarsAreInProportionAndTheBestIsFirst(t *testing.T) {
	rows := []report.Row{{Subject: "a & b"}, {Subject: "ordo"}, {Subject: "broken", Failure: "lost one"}}
	rows[0].Add(report.Figures{{Measure: rate, Value: 50}})
	rows[1].Add(report.Figures{{Measure: rate, Value: 200}})
	d := drawn(t, Bars{Heading: "Rates", Suite: "s", Measure: rate}, rows...)
	if !slices.Equal(d.Texts, []string{"Rates", "ordo", "200", "a & b", "50"}) || d.Boxes[0].Width != 4*d.Boxes[1].Width {
		t.Errorf("drew %+v", d)
	}
}

func TestALinesScaleGoesFromZeroToAboveItsHighestPoint(t *testing.T) {
	var row report.Row
	row.Add(report.Figures{{Measure: rate, Value: 2900, At: 10 * time.Second}, {Measure: rate, Value: 3100, At: 30 * time.Second}})
	d := drawn(t, Line{Heading: "Rate", Suite: "s", Measure: rate}, row)
	if want := []string{"Rate", "0", "1000", "2000", "3000", "4000", "0 s", "5 s"}; !slices.Equal(d.Texts[:len(want)], want) {
		t.Errorf("drew %q", d.Texts)
	}
}

func TestAReportWithNothingToDrawIsAnError(t *testing.T) {
	if err := Write(t.TempDir(), []Chart{{File: "a.svg", Panels: []Panel{Bars{Suite: "s"}}}}, &report.Report{}); err == nil {
		t.Error("no error")
	}
}
