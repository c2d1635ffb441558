package trigger

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gdgvda/cron"
)

// calendar is a cron expression as Spring reads it. The library is given only readings of the wall
// clock, as if in UTC, and no days of the week: it skips or repeats times when clocks change, takes a
// day that matches either field where Spring wants both, and finds a fifth Monday in every month.
type calendar struct {
	byDate   cron.Schedule
	weekdays []weekdayRule
	zone     *time.Location
	allDay   bool // its hour field starts with *, so it keeps its beat when clocks change
}

// weekdayRule picks a day of the week: each one, the nth of its month, or the last.
type weekdayRule struct {
	day time.Weekday
	nth int
}

const everyWeek, lastWeek = 0, -1

func (r weekdayRule) picks(date time.Time) bool {
	return date.Weekday() == r.day && (r.nth == everyWeek || r.nth == (date.Day()+6)/7 || r.nth == lastWeek && date.AddDate(0, 0, 7).Month() != date.Month())
}

func loadZone(name string) (*time.Location, error) {
	if name == "" {
		return time.Local, nil
	}
	if at, err := time.Parse("Z07:00", strings.TrimPrefix(strings.TrimPrefix(name, "UTC"), "GMT")); err == nil {
		_, offset := at.Zone()
		return time.FixedZone(name, offset), nil
	}
	return time.LoadLocation(name)
}

func parseCalendar(expression string, zone *time.Location) (*calendar, error) {
	parser, err := cron.NewDefaultParser(cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	if err != nil {
		return nil, err
	}
	fields := strings.Fields(expression)
	c, days := &calendar{zone: zone}, "*"
	var byDate string
	switch {
	case len(fields) == 1 && strings.HasPrefix(fields[0], "@"):
		byDate = strings.ToLower(fields[0])
		c.allDay = byDate == "@hourly"
	case len(fields) != 6:
		return nil, fmt.Errorf("it has %d fields", len(fields))
	default:
		byDate, days, c.allDay = strings.Join(fields[:5], " ")+" *", fields[5], strings.HasPrefix(fields[2], "*")
	}
	if strings.Contains(byDate, "=") { // the library would take it for a zone
		return nil, errors.New("it has an = sign")
	}
	if c.weekdays, err = parseWeekdays(days); err != nil {
		return nil, err
	}
	c.byDate, err = parser.Parse(byDate)
	return c, err
}

// parseWeekdays reads Spring's days, which run from Monday, 1, to Sunday, 7 or 0.
func parseWeekdays(field string) (rules []weekdayRule, _ error) {
	for item := range strings.SplitSeq(strings.ToUpper(field), ",") {
		if name, isLast := strings.CutSuffix(item, "L"); isLast && weekday(name) >= 0 {
			rules = append(rules, weekdayRule{time.Weekday(weekday(name) % 7), lastWeek})
			continue
		}
		if name, nth, _ := strings.Cut(item, "#"); weekday(name) >= 0 && len(nth) == 1 && nth >= "1" && nth <= "5" {
			rules = append(rules, weekdayRule{time.Weekday(weekday(name) % 7), int(nth[0] - '0')})
			continue
		}
		span, stepText, stepped := strings.Cut(item, "/")
		if span == "*" || span == "?" {
			span = "1-7"
		}
		firstText, lastText, ranged := strings.Cut(span, "-")
		first, last, step := weekday(firstText), weekday(lastText), 1
		if stepped {
			step, _ = strconv.Atoi(stepText) // 0 is refused below
		}
		switch {
		case ranged && first == 7:
			first = 0
		case !ranged && stepped:
			last = 7
		case !ranged:
			last = first
		}
		if first < 0 || last < first || step < 1 || step > 7 {
			return nil, errors.New(strconv.Quote(item) + " names no days of the week")
		}
		for day := first; day <= last; day += step {
			rules = append(rules, weekdayRule{time.Weekday(day % 7), everyWeek})
		}
	}
	return rules, nil
}

// weekday returns 0 to 7, or -1.
func weekday(text string) int {
	names := []string{"0", "MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN", "0", "1", "2", "3", "4", "5", "6", "7"}
	return slices.Index(names, text) % 8
}

// nextReading returns the first reading of the wall clock after this one that matches, or zero if there is none.
func (c *calendar) nextReading(after time.Time) time.Time {
	// Dates and weekdays line up again within 40 years, even for the 29th of February.
	for end := after.AddDate(40, 0, 0); after.Before(end); {
		date := c.byDate.Next(after)
		if date.IsZero() {
			after = after.AddDate(5, 0, -1) // the library looks no further, and leap years may be eight apart
		} else if slices.ContainsFunc(c.weekdays, func(r weekdayRule) bool { return r.picks(date) }) {
			return date
		} else {
			after = date.Truncate(24 * time.Hour).Add(24*time.Hour - time.Second)
		}
	}
	return time.Time{}
}

func (c *calendar) offsetAt(t time.Time) time.Duration {
	_, seconds := t.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// next returns the first time after this one, or zero if there is none. It goes
// through the stretches of time in which the zone's offset stays the same.
func (c *calendar) next(after time.Time) time.Time {
	for inside := after; ; {
		offset := c.offsetAt(inside)
		start, end := inside.In(c.zone).ZoneBounds()
		if !end.IsZero() && !end.After(inside) { // Go ends a leap year's last stretch a day early
			end = end.Add(24 * time.Hour)
		}
		passed := after.UTC().Add(offset)
		if !c.allDay && !start.IsZero() {
			// The clock has shown these readings already, or has jumped over the next few.
			shown := start.UTC().Add(c.offsetAt(start.Add(-time.Second)) - time.Second)
			if shown.After(passed) || start.After(after) {
				passed = shown
			}
		}
		reading := c.nextReading(passed)
		switch at := reading.Add(-offset); {
		case reading.IsZero():
			return reading
		case at.Before(inside):
			return inside
		case end.IsZero() || at.Before(end):
			return at
		}
		inside, after = end, end.Add(-time.Nanosecond)
	}
}
