package chart

import (
	"fmt"
	"html"
	"math"
	"strings"
)

const (
	width, margin = 760.0, 12.0
	// The colours have a contrast of 3.5 or more on both white and GitHub's dark
	// page, so the picture needs no background and no knowledge of the theme.
	style = `text{font:13px system-ui,Helvetica,Arial,sans-serif;fill:#747d88}` +
		`.h{font-size:15px;font-weight:600}.e{text-anchor:end}.m{text-anchor:middle}` +
		`.o{fill:#2f81f7}text.o{font-weight:600}.p{fill:#747d88}.t{opacity:.35}` +
		`.g{stroke:#747d88;opacity:.3}.l{fill:none;stroke:#2f81f7;stroke-width:2}`
)

// picture is an SVG that grows downwards.
type picture struct {
	body strings.Builder
	// bottom is the lowest place in use.
	bottom float64
}

func (p *picture) heading(text string) {
	p.text("h", margin, p.bottom+26, text)
	p.bottom += 36
}

func (p *picture) text(class string, x, y float64, text string) {
	fmt.Fprintf(&p.body, `<text class="%s" x="%.0f" y="%.0f">%s</text>`+"\n", class, x, y, html.EscapeString(text))
}

func (p *picture) box(class string, x, y, w, h float64) {
	fmt.Fprintf(&p.body, `<rect class="%s" x="%.0f" y="%.0f" width="%.1f" height="%.0f"/>`+"\n", class, x, y, w, h)
}

func (p *picture) rule(from, to, y float64) {
	fmt.Fprintf(&p.body, `<path class="g" d="M%.0f %.1fH%.0f"/>`+"\n", from, y, to)
}

func (p *picture) line(points [][2]float64) {
	p.body.WriteString(`<path class="l" d="M`)
	for _, point := range points {
		fmt.Fprintf(&p.body, " %.0f %.1f", point[0], point[1])
	}
	p.body.WriteString("\"/>\n")
}

func (p *picture) svg(title string) []byte {
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f" role="img">`+
		"\n<title>%s</title>\n<style>%s</style>\n%s</svg>\n", width, p.bottom+margin, html.EscapeString(title), style, &p.body)
}

// roundStep is 1, 2 or 5 times a power of ten, such that at most this many steps reach top.
func roundStep(top, steps float64) float64 {
	if top <= 0 {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(top/steps)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power*steps >= top {
			return factor * power
		}
	}
	return 10 * power
}
