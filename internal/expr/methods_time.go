package expr

import (
	"math"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for a machine that has no zones installed
)

// A time is java.time's Instant, or a ZonedDateTime once atZone has given it a zone.

const instantLayout = time.RFC3339Nano

var timeMethods = methodTable{
	"toEpochMilli":   timeNumber(time.Time.UnixMilli),
	"getEpochSecond": timeNumber(time.Time.Unix),
	"toEpochSecond":  timeNumber(time.Time.Unix),
	"getNano":        timeNumber(time.Time.Nanosecond),
	"getSecond":      timeNumber(time.Time.Second),
	"getMinute":      timeNumber(time.Time.Minute),
	"getHour":        timeNumber(time.Time.Hour),
	"getDayOfMonth":  timeNumber(time.Time.Day),
	"getDayOfYear":   timeNumber(time.Time.YearDay),
	"getMonthValue":  timeNumber(time.Time.Month),
	"getYear":        timeNumber(time.Time.Year),
	"getMonth": ofTime(func(t time.Time) Value {
		return enumValue(strings.ToUpper(t.Month().String()), int(t.Month()-time.January))
	}),
	"getDayOfWeek": ofTime(func(t time.Time) Value {
		return enumValue(strings.ToUpper(t.Weekday().String()), int(t.Weekday()+6)%7) // Java's week starts on Monday
	}),
	"toLocalDate":  ofTime(func(t time.Time) Value { return String(t.Format(time.DateOnly)) }),
	"toInstant":    ofTime(func(t time.Time) Value { return timeValue(t.UnixNano(), nil) }),
	"isBefore":     timeTest(less),
	"isAfter":      timeTest(greater),
	"isEqual":      timeTest(same),
	"atZone":       {1, 1, atZone},
	"atOffset":     {1, 1, atZone},
	"plusNanos":    shift(time.Nanosecond),
	"plusMillis":   shift(time.Millisecond),
	"plusSeconds":  shift(time.Second),
	"plusMinutes":  shift(time.Minute),
	"plusHours":    shift(time.Hour),
	"plusDays":     shift(day),
	"minusNanos":   shift(-time.Nanosecond),
	"minusMillis":  shift(-time.Millisecond),
	"minusSeconds": shift(-time.Second),
	"minusMinutes": shift(-time.Minute),
	"minusHours":   shift(-time.Hour),
	"minusDays":    shift(-day),
}

const day = 24 * time.Hour

func (v Value) time() time.Time {
	if v.zone() == nil {
		return time.Unix(0, v.int()).UTC()
	}
	return time.Unix(0, v.int()).In(v.zone())
}

func errTimeRange() *Error {
	return fail("the time is out of range").fix("keep it between the years 1678 and 2261")
}

func fromTime(t time.Time, zone *time.Location) (Value, error) {
	if t.Before(time.Unix(0, math.MinInt64)) || t.After(time.Unix(0, math.MaxInt64)) {
		return Value{}, errTimeRange()
	}
	return timeValue(t.UnixNano(), zone), nil
}

// timeArgument takes a time, or the ISO-8601 text that one becomes in JSON.
func timeArgument(v Value) (unixNano int64, err error) {
	if v.form != formTime {
		t, parseErr := time.Parse(instantLayout, v.text())
		if parseErr != nil {
			return 0, errArgument(v, "a time such as '2026-01-31T09:30:00Z'")
		}
		v, err = fromTime(t, nil)
	}
	return v.int(), err
}

// appendTime writes ISO-8601 as Java does: the fraction has 0, 3, 6 or 9 digits.
func appendTime(dst []byte, v Value) []byte {
	t := v.time()
	layout := "2006-01-02T15:04:05.000000000Z07:00"
	switch nanos := t.Nanosecond(); {
	case nanos == 0:
		layout = "2006-01-02T15:04:05Z07:00"
	case nanos%1e6 == 0:
		layout = "2006-01-02T15:04:05.000Z07:00"
	case nanos%1e3 == 0:
		layout = "2006-01-02T15:04:05.000000Z07:00"
	}
	return t.AppendFormat(dst, layout)
}

func ofTime(answer func(time.Time) Value) *method {
	return &method{0, 0, func(_ *Scope, v Value, _ arguments) (Value, error) { return answer(v.time()), nil }}
}

func timeNumber[N ~int | ~int64](read func(time.Time) N) *method {
	return ofTime(func(t time.Time) Value { return Int(int64(read(t))) })
}

func timeTest(wanted order) *method {
	return &method{1, 1, func(_ *Scope, v Value, args arguments) (Value, error) {
		other, err := timeArgument(args.first)
		return Bool(compareNumbers(Int(v.int()), Int(other)) == wanted), err
	}}
}

func shift(unit time.Duration) *method {
	return &method{1, 1, func(_ *Scope, v Value, args arguments) (Value, error) {
		n, err := intArgument(args.first)
		if err != nil {
			return Value{}, err
		}
		nanos, ok := checkedProduct(n, int64(unit))
		if !ok {
			return Value{}, errTimeRange()
		}
		if unit.Abs() == day { // a day keeps the time on the wall across a change of clocks
			return fromTime(addDays(v.time(), time.Duration(nanos)), v.zone())
		}
		return fromTime(v.time().Add(time.Duration(nanos)), v.zone())
	}}
}

// addDays follows Java where AddDate promises nothing: a time that comes twice
// keeps its offset, and one that the clocks skip moves on by as much as they do.
func addDays(t time.Time, days time.Duration) time.Time {
	sameOffset := t.Add(days)
	_, before := t.Zone()
	_, after := sameOffset.Zone()
	sameWall := sameOffset.Add(time.Duration(before-after) * time.Second)
	if _, actual := sameWall.Zone(); actual == after || sameWall.After(sameOffset) {
		return sameWall
	}
	return sameOffset
}

// zones holds each location that has been loaded, by name. Offsets and real names are few.
var zones sync.Map

func atZone(s *Scope, v Value, args arguments) (Value, error) {
	name := args.first.text()
	if zone, ok := zones.Load(name); ok {
		return timeValue(v.int(), zone.(*time.Location)), nil
	}
	s.meter.spend(workBetweenChecks)
	zone := loadZone(strings.Clone(name))
	if zone == nil {
		return Value{}, errArgument(args.first, "a zone such as 'Europe/London' or '+05:30'")
	}
	zones.Store(strings.Clone(name), zone)
	return timeValue(v.int(), zone), nil
}

func loadZone(name string) *time.Location {
	if t, err := time.Parse("Z07:00", name); err == nil {
		const mostSeconds = 18 * 3600 // as in Java
		if _, offset := t.Zone(); max(offset, -offset) <= mostSeconds && !strings.HasSuffix(name, "60") {
			return time.FixedZone(name, offset)
		}
		return nil
	}
	// LoadLocation takes a path. It would find one zone under endless spellings, and the machine's own as "localtime".
	if name == "" || name[0] < 'A' || name[0] > 'Z' || name == "Local" || strings.Contains(name, ".") || strings.Contains(name, "//") {
		return nil
	}
	zone, _ := time.LoadLocation(name) // nil for an unknown name
	return zone
}
