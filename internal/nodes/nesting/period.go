package nesting

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/node"
)

// isoPeriod is what Java's Duration reads, less the signs.
var isoPeriod = regexp.MustCompile(`^P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?$`)

func declarePeriod(f *node.Fields, into *time.Duration, name, help string) *node.Option {
	return f.Custom(name, help, "string", func(v *document.Value, what string, s *node.Setup) {
		var ok bool
		if *into, ok = parsePeriod(v.Text); !ok {
			s.Report.Refuse(v.At, "write up to ten years in ISO 8601, as in PT0.5S, PT2M or P1DT12H", "%s cannot be %.80s", what, v.JSON())
		}
	})
}

func parsePeriod(text string) (time.Duration, bool) {
	text = strings.ToUpper(text)
	match := isoPeriod.FindStringSubmatch(text)
	if match == nil || text == "P" || strings.HasSuffix(text, "T") {
		return 0, false
	}
	var seconds float64
	for i, unit := range []float64{86400, 3600, 60, 1} {
		n, _ := strconv.ParseFloat(match[i+1], 64) // 0 if absent
		seconds += n * unit
	}
	const tenYears = 3650 * 86400
	return time.Duration(seconds*1e9 + 0.5), seconds <= tenYears
}
