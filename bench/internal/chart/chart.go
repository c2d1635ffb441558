// Package chart draws a report as small SVG pictures that read on a light page and on a dark one.
package chart

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/ordo-bus/ordo/bench/internal/report"
)

// Chart is one file. It has those of its panels for which the report has figures.
type Chart struct {
	File, Title string
	Panels      []Panel
}

// Panel is [Bars] or [Line].
type Panel interface {
	draw(*picture, *report.Report)
}

// Write puts the charts into dir, leaving out any with nothing to show.
func Write(dir string, charts []Chart, results *report.Report) error {
	written := 0
	for _, chart := range charts {
		var p picture
		for _, panel := range chart.Panels {
			panel.draw(&p, results)
		}
		if p.bottom == 0 {
			continue
		}
		if err := os.WriteFile(filepath.Join(dir, chart.File), p.svg(chart.Title), 0o644); err != nil {
			return err
		}
		written++
	}
	if written == 0 {
		return errors.New("the report has nothing to draw; run one of the suites throughput, fanout, latency and soak")
	}
	return nil
}

func rowsOf(results *report.Report, suite string) []report.Row {
	i := slices.IndexFunc(results.Sections, func(s report.Section) bool { return s.Suite == suite })
	if i < 0 {
		return nil
	}
	return results.Sections[i].Rows
}
