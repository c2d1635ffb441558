package chart

import (
	"math"
	"strconv"

	"github.com/ordo-bus/ordo/bench/internal/report"
)

// Line is a suite's timeline of one measure, on a scale from zero.
type Line struct {
	Heading, Suite string
	Measure        report.Measure
}

func (l Line) draw(p *picture, results *report.Report) {
	for _, row := range rowsOf(results, l.Suite) {
		for _, timeline := range row.Timelines {
			if timeline.Measure == l.Measure && len(timeline.Points) > 0 {
				p.heading(l.Heading)
				drawTimeline(p, timeline.Points)
			}
		}
	}
}

func drawTimeline(p *picture, points []report.Point) {
	const left, right, height = 56.0, width - 28, 130.0
	highest, end, base := 0.0, points[len(points)-1].Seconds, p.bottom+8+height
	for _, point := range points {
		highest = max(highest, point.Value)
	}
	step := roundStep(highest, 5)
	steps := math.Floor(highest/step) + 1
	place := func(seconds, value float64) [2]float64 {
		return [2]float64{left + (right-left)*seconds/end, base - height*value/(steps*step)}
	}
	for i := 0.0; i <= steps; i++ {
		y := place(0, i*step)[1]
		p.rule(left, right, y)
		p.text("e", left-8, y+4, tick(i*step))
	}
	for i, every := 0.0, roundStep(end, 8); i*every <= end; i++ {
		p.text("m", place(i*every, 0)[0], base+18, tick(i*every)+" s")
	}
	var path [][2]float64
	for _, point := range points {
		path = append(path, place(point.Seconds, point.Value))
	}
	p.line(path)
	p.bottom = base + 22
}

// tick rounds away the error of multiplying a step such as 0.1.
func tick(value float64) string { return strconv.FormatFloat(value, 'f', -1, 32) }
