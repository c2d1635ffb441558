package trigger

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func calendarIn(t *testing.T, zoneName, expression string) *calendar {
	t.Helper()
	zone, err := loadZone(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	c, err := parseCalendar(expression, zone)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestACalendarThroughChangesOfClocksAndRareDays(t *testing.T) {
	for _, c := range []struct{ zone, expression, from, want string }{
		{"Europe/Paris", "0 30 2 * * *", "2030-03-30T12:00:00Z", "2030-03-31T03:00+02:00 2030-04-01T02:30+02:00"},
		{"Europe/Paris", "0 30 2 * * *", "2030-10-26T12:00:00Z", "2030-10-27T02:30+02:00 2030-10-28T02:30+01:00"},
		{"Europe/Paris", "0 30 * * * *", "2030-03-31T00:00:00Z", "2030-03-31T01:30+01:00 2030-03-31T03:30+02:00"},
		{"Europe/Paris", "0 30 * * * *", "2030-10-27T00:00:00Z", "2030-10-27T02:30+02:00 2030-10-27T02:30+01:00"},
		{"America/Santiago", "@daily", "2030-09-07T12:00:00Z", "2030-09-08T01:00-03:00 2030-09-09T00:00-03:00"},
		{"Australia/Lord_Howe", "0 0 9 * * *", "2030-10-05T00:00:00Z", "2030-10-06T09:00+11:00 2030-10-07T09:00+11:00"},
		{"Europe/Paris", "0 0 9 1 1 *", "2040-12-31T12:00:00Z", "2041-01-01T09:00+01:00 2042-01-01T09:00+01:00"},
		{"UTC", "0 0 0 * * MON#5", "2030-01-01T00:00:00Z", "2030-04-29T00:00Z 2030-07-29T00:00Z"},
		{"UTC", "0 0 0 * * 7L,tue#1", "2030-01-02T00:00:00Z", "2030-01-27T00:00Z 2030-02-05T00:00Z"},
		{"UTC", "0 0 0 29 2 *", "2095-01-01T00:00:00Z", "2096-02-29T00:00Z 2104-02-29T00:00Z"},
		{"UTC", "@weekly", "2030-01-02T00:00:00Z", "2030-01-06T00:00Z 2030-01-13T00:00Z"},
	} {
		calendar := calendarIn(t, c.zone, c.expression)
		at, _ := time.Parse(time.RFC3339, c.from)
		var got []string
		for range 2 {
			at = calendar.next(at)
			got = append(got, at.In(calendar.zone).Format("2006-01-02T15:04Z07:00"))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s in %s gave %s, want %s", c.expression, c.zone, got, c.want)
		}
	}
}

// plainNext watches the wall clock minute by minute. At a fixed hour, a reading counts the first time that it is reached or passed.
func plainNext(zone *time.Location, after time.Time, allDay bool, matches func(reading time.Time) bool) time.Time {
	var latest time.Time
	for at := after.Add(-3 * time.Hour).Truncate(time.Minute); ; at = at.Add(time.Minute) {
		_, offset := at.In(zone).Zone()
		reading, fires := at.UTC().Add(time.Duration(offset)*time.Second), false
		if allDay || latest.IsZero() {
			latest = reading.Add(-time.Minute)
		}
		for latest.Before(reading) {
			latest = latest.Add(time.Minute)
			fires = fires || matches(latest)
		}
		if fires && at.After(after) {
			return at
		}
	}
}

// Any text is refused or gives a later time, and a simple schedule agrees with plainNext around each change of clocks.
func FuzzCalendar(f *testing.F) {
	zones := []string{"Europe/Paris", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Africa/Casablanca", "Antarctica/Troll", "Europe/Dublin"}
	for i, text := range []string{"0 0 0 L-2 * ?", "*/7 1-9/2 3,4 15W JAN-MAR SUN#2", "@monthly", "0 0 0 30 2 *", "TZ=UTC 0 0 0 * *", "0 0 0 * * L", "1 2 3 4 5 6-7/2"} {
		for change := range uint8(6) {
			f.Add(text, uint8(i), change, int16(-4000+1500*int(change)), change%4, uint8(30), change == 5)
		}
	}
	f.Fuzz(func(t *testing.T, text string, zoneIndex, change uint8, seconds int16, hour, minute uint8, allDay bool) {
		hour, minute = hour%24, minute%60
		hours := fmt.Sprint(hour)
		if allDay {
			hours = "*"
		}
		c := calendarIn(t, zones[int(zoneIndex)%len(zones)], fmt.Sprintf("0 %d %s * * MON-SUN", minute, hours))
		after := time.Date(2030, time.February, 1, 0, 0, 0, 0, c.zone)
		for range change%64 + 1 {
			if _, end := after.Add(48 * time.Hour).ZoneBounds(); !end.IsZero() {
				after = end
			}
		}
		after = after.Add(time.Duration(seconds) * time.Second)
		want := plainNext(c.zone, after, allDay, func(reading time.Time) bool {
			return reading.Minute() == int(minute) && (allDay || reading.Hour() == int(hour))
		})
		if got := c.next(after); !got.Equal(want) {
			t.Errorf("%s:%d after %s gave %s, want %s", hours, minute, after, got.In(c.zone), want.In(c.zone))
		}

		if c, err := parseCalendar(text, c.zone); err == nil {
			if got := c.next(after); !got.IsZero() && (!got.After(after) || !slices.ContainsFunc(c.weekdays, func(r weekdayRule) bool { return r.picks(got.In(c.zone)) })) {
				t.Errorf("%q after %s gave %s", text, after, got)
			}
		}
	})
}
