package chart

import (
	"cmp"
	"slices"

	"github.com/ordo-bus/ordo/bench/internal/report"
)

// Bars has a bar for each row of a suite, the best first, on a scale from zero.
type Bars struct {
	Heading, Suite string
	// Modes, if set, keeps only the rows in one of them.
	Modes   []string
	Measure report.Measure
	// Tail, if set, is a larger figure that is drawn pale behind the first.
	Tail report.Measure
}

type bar struct {
	row         report.Row
	value, tail float64
}

func (b Bars) draw(p *picture, results *report.Report) {
	const left, longest, pitch, thickness = 330.0, 320.0, 22.0, 15.0
	bars, top := b.bars(results), 0.0
	if len(bars) == 0 {
		return
	}
	for _, bar := range bars {
		top = max(top, bar.value, bar.tail)
	}
	p.heading(b.Heading)
	for _, bar := range bars {
		class, figure := "p", report.Number(bar.value)
		if report.SystemOf(bar.row.Subject) == "ordo" {
			class = "o"
		}
		if bar.tail > 0 {
			p.box(class+" t", left, p.bottom, longest*bar.tail/top, thickness)
			figure += " / " + report.Number(bar.tail)
		}
		p.box(class, left, p.bottom, longest*bar.value/top, thickness)
		p.text(class+" e", left-8, p.bottom+12, bar.row.Label())
		p.text(class, left+longest*max(bar.value, bar.tail)/top+6, p.bottom+12, figure)
		p.bottom += pitch
	}
}

func (b Bars) bars(results *report.Report) (bars []bar) {
	for _, row := range rowsOf(results, b.Suite) {
		if value, _ := row.Median(b.Measure); value > 0 && (b.Modes == nil || slices.Contains(b.Modes, row.Mode)) {
			tail, _ := row.Median(b.Tail)
			bars = append(bars, bar{row, value, tail})
		}
	}
	slices.SortFunc(bars, func(x, y bar) int { return cmp.Compare(x.value, y.value) })
	if b.Measure.HigherIsBetter {
		slices.Reverse(bars)
	}
	return bars
}
