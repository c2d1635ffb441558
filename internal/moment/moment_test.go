package moment

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestParse(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 2*3600))
	for text, want := range map[string]string{
		"now":                            "2026-03-10T10:00:00Z",
		"-15m":                           "2026-03-10T09:45:00Z",
		"90s ago":                        "2026-03-10T09:58:30Z",
		"-2d":                            "2026-03-08T10:00:00Z",
		"-1d12h":                         "2026-03-08T22:00:00Z",
		"9:30":                           "2026-03-10T07:30:00Z",
		"09:30:15.250":                   "2026-03-10T07:30:15.25Z",
		"09:30Z":                         "2026-03-10T09:30:00Z",
		"2026-03-01":                     "2026-02-28T22:00:00Z",
		"2026-03-01 09:30":               "2026-03-01T07:30:00Z",
		"2026-03-01t09:30:00z":           "2026-03-01T09:30:00Z",
		"2026-03-01 09:30:00-05":         "2026-03-01T14:30:00Z",
		"2026-03-01 09:30 +01:00":        "2026-03-01T08:30:00Z",
		"2026-03-01T09:30:00+0530":       "2026-03-01T04:00:00Z",
		"2026-03-01T09:30:00.000000001Z": "2026-03-01T09:30:00.000000001Z",
		"1772357400000000001":            "2026-03-01T09:30:00.000000001Z",
	} {
		m, fault := Parse(text, now)
		if got := m.Time.UTC().Format(time.RFC3339Nano); fault != nil || got != want || m.Sequence != 0 {
			t.Errorf("%q is %s (%v), want %s", text, got, fault, want)
		}
	}
	for text, want := range map[string]uint64{"0": 0, "010": 10, "2026": 2026, "999999999999999999": 999999999999999999} {
		if m, fault := Parse(text, now); fault != nil || m != (Moment{Sequence: want}) {
			t.Errorf("%q is %v (%v), want message %d", text, m, fault, want)
		}
	}
}

func TestParseRefusesWhatItWouldHaveToGuess(t *testing.T) {
	for _, text := range []string{
		"", "-", "-0", "-5", "15m", "2d", "--5m", "-+5m", "--0s", "+5m ago", "-d", "-1d5", "1.5", "1e3", "+4", "03/01/2026", "2026-02-30", "25:00", "yesterday",
		"9223372036854775808", "1969-12-31", "2300-01-01", "-60000d", "2026-03-01T09:30:00 02:00",
	} {
		if m, fault := Parse(text, time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)); fault == nil || !strings.Contains(fault.Cause, text) {
			t.Errorf("%q gives %v, %v", text, m, fault)
		}
	}
}

func zoneNamed(t testing.TB, name string) *time.Location {
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestAChangeOfClocks(t *testing.T) {
	for _, c := range []struct{ zone, text, want string }{
		{"America/New_York", "2026-03-08 02:30", ""},
		{"America/New_York", "2026-11-01 01:30", ""},
		{"Europe/Paris", "2026-10-25 02:30", ""},
		{"Europe/Paris", "2026-10-25 02:30+01:00", "2026-10-25T01:30:00Z"},
		{"America/New_York", "2026-03-08 03:00", "2026-03-08T07:00:00Z"},
		{"America/New_York", "2026-11-01 00:59", "2026-11-01T04:59:00Z"},
		{"America/Havana", "2026-03-08", "2026-03-08T05:00:00Z"}, // a day with no midnight
		{"America/Havana", "2026-11-01", "2026-11-01T04:00:00Z"}, // and one with two
	} {
		m, fault := Parse(c.text, time.Unix(0, 0).In(zoneNamed(t, c.zone)))
		if got := m.Time.UTC().Format(time.RFC3339); (fault != nil) != (c.want == "") || fault == nil && got != c.want {
			t.Errorf("%s in %s is %s (%v), want %q", c.text, c.zone, got, fault, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"4711", "1772357400000000001", "-1d12h3.5s", "90s ago", "9:30:15,5", "2026-03-01", "2026-11-01 01:30 -0400"} {
		f.Add(seed)
	}
	now := time.Date(2026, 11, 1, 12, 0, 0, 0, zoneNamed(f, "America/New_York"))
	f.Fuzz(func(t *testing.T, text string) {
		m, fault := Parse(text, now)
		if fault != nil || m.Time.IsZero() {
			if fault == nil && strings.Trim(text, "0123456789") != "" || fault != nil && fault.Mend == "" {
				t.Fatalf("%q gives %v, %v", text, m, fault)
			}
			return
		}
		if (text[0] == '-' || strings.HasSuffix(text, "ago")) && m.Time.After(now) {
			t.Fatalf("%q is in the future: %v", text, m.Time)
		}
		again, fault := Parse(m.Time.UTC().Format(time.RFC3339Nano), now)
		if fault != nil || !again.Time.Equal(time.Unix(0, m.Time.UnixNano())) {
			t.Fatalf("%q is %v, which reads back as %v, %v", text, m.Time, again.Time, fault)
		}
	})
}
