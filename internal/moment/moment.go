// Package moment reads a place in the past as people write it: a sequence number or a time.
package moment

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
)

// Moment is a time, or else, if that is zero, a sequence number.
type Moment struct {
	Sequence uint64
	Time     time.Time
}

// leastNanoTime, in September 2001, is far beyond any sequence number.
const leastNanoTime = 1e18

// Parse reads a sequence number, a date and time, a time of today, a span before now, or a
// sequencerNanoTime. A time with no offset is in now's location.
func Parse(text string, now time.Time) (Moment, *problem.Problem) {
	if number, err := strconv.ParseUint(text, 10, 63); err == nil && number < leastNanoTime {
		return Moment{Sequence: number}, nil
	} else if err == nil {
		return Moment{Time: time.Unix(0, int64(number)).In(now.Location())}, nil
	}
	at, ok := beforeNow(text, now)
	doubtful := false
	if !ok {
		at, doubtful, ok = onTheCalendar(strings.ToUpper(text), now)
	}
	switch {
	case doubtful:
		return Moment{}, problem.New(problem.Usage, "%.60q comes twice or never, because the clocks change then", text).
			Fix("add an offset, such as %s", at.Format("-07:00"))
	case !ok:
		return Moment{}, problem.New(problem.Usage, "%.60q is neither a sequence number nor a time", text).
			Fix("write it as 4711, 2026-03-01T09:30:00Z, '2026-03-01 09:30', 09:30:15 or -15m")
	case at.Before(time.Unix(0, 0)) || at.After(time.Unix(0, math.MaxInt64)):
		return Moment{}, problem.New(problem.Usage, "%.60q is not within the years 1970 to 2261", text).Fix("check it")
	}
	return Moment{Time: at}, nil
}

func beforeNow(text string, now time.Time) (_ time.Time, ok bool) {
	if text == "now" {
		return now, true
	}
	text, ok = strings.CutPrefix(text, "-")
	if !ok {
		text, ok = strings.CutSuffix(text, " ago")
	}
	ok = ok && !strings.ContainsAny(text, "+-")
	if whole, rest, inDays := strings.Cut(text, "d"); inDays {
		days, err := strconv.ParseUint(whole, 10, 16)
		ok = ok && err == nil
		now, text = now.Add(-time.Duration(days)*24*time.Hour), "0s"+rest
	}
	span, err := time.ParseDuration(text)
	return now.Add(-span), ok && err == nil && text != "0"
}

func onTheCalendar(text string, now time.Time) (at time.Time, doubtful, ok bool) {
	const dateBytes = len(time.DateOnly)
	switch {
	case !strings.Contains(text, ":"):
		date, err := time.Parse(time.DateOnly, text)
		at, _ = onTheWall(date, now.Location())
		return at, false, err == nil
	case strings.Index(text, ":") <= len("15"):
		text = now.Format(time.DateOnly) + "T" + text
	case len(text) > dateBytes && text[dateBytes] == ' ':
		text = text[:dateBytes] + "T" + text[dateBytes+1:]
	}
	// A fraction of a second needs no layout of its own.
	for _, clock := range []string{"15:04:05", "15:04"} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"} {
			at, err := time.Parse(time.DateOnly+"T"+clock+zone, text)
			if err != nil {
				continue
			}
			if zone == "" {
				at, doubtful = onTheWall(at, now.Location())
			}
			return at, doubtful, true
		}
	}
	return time.Time{}, false, false
}

// onTheWall returns the first moment at which a place's clocks show, or have jumped past, the time
// that wall has in UTC. It is doubtful unless they show it once. Package time leaves such cases open.
func onTheWall(wall time.Time, place *time.Location) (at time.Time, doubtful bool) {
	var readings [2]time.Time
	var fits [2]bool
	for i, away := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(away).In(place).Zone()
		readings[i] = wall.Add(-time.Duration(offset) * time.Second).In(place)
		_, actual := readings[i].Zone()
		fits[i] = actual == offset
	}
	if fits[1] && !fits[0] {
		return readings[1], false
	}
	return readings[0], fits[0] == fits[1] && !readings[0].Equal(readings[1])
}
