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

// calendar is a cron expression as Spring reads it. There a day must match both
// the day of month and the day of week, where the library takes either, so each
// gets a schedule of its own.
type calendar struct {
	byDate, byWeekday cron.Schedule
	zone              *time.Location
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
	byDate := strings.ToLower(fields[0]) // a name such as @daily
	byWeekday := byDate
	switch {
	case len(fields) == 1 && strings.HasPrefix(byDate, "@"):
	case len(fields) != 6:
		return nil, fmt.Errorf("it has %d fields", len(fields))
	default:
		days, err := weekdays(fields[5])
		if err != nil {
			return nil, err
		}
		byDate = strings.Join(fields[:5], " ") + " *"
		byWeekday = strings.Join(fields[:3], " ") + " * * " + days
	}
	c := &calendar{zone: zone}
	if c.byDate, err = parser.Parse(byDate); err != nil {
		return nil, err
	}
	c.byWeekday, err = parser.Parse(byWeekday)
	return c, err
}

// weekdays respells Spring's days, which run from Monday, 1, to Sunday, 7 or 0,
// for a library in which Sunday is only 0.
func weekdays(field string) (string, error) {
	var days []string
	for item := range strings.SplitSeq(strings.ToUpper(field), ",") {
		if strings.ContainsAny(item, "L#") {
			if strings.HasPrefix(item, "7") {
				item = "0" + item[1:]
			}
			days = append(days, item)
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
			return "", errors.New(strconv.Quote(item) + " names no days of the week")
		}
		for day := first; day <= last; day += step {
			days = append(days, strconv.Itoa(day%7))
		}
	}
	return strings.Join(days, ","), nil
}

// weekday returns 0 to 7, or -1.
func weekday(text string) int {
	names := []string{"0", "MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN", "0", "1", "2", "3", "4", "5", "6", "7"}
	return slices.Index(names, text) % 8
}

// next returns the first time after this one, or zero if there is none.
func (c *calendar) next(after time.Time) time.Time {
	// Dates and weekdays line up again within 40 years, even for the 29th of February.
	for end := after.AddDate(40, 0, 0); after.Before(end); {
		date, weekday := c.byDate.Next(after.In(c.zone)), c.byWeekday.Next(after.In(c.zone))
		switch {
		case date.IsZero() || weekday.IsZero():
			return time.Time{}
		case date.Equal(weekday):
			return date
		case date.After(weekday):
			after = date.Add(-time.Second)
		default:
			after = weekday.Add(-time.Second)
		}
	}
	return time.Time{}
}
