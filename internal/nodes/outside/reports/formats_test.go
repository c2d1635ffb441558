package reports

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

func summarise(format, report string) (*Summary, error) {
	s := &Summary{}
	return s, parsers[format](strings.NewReader(report), func(f Failure) { s.add(f, func(text string) string { return text }) })
}

// reportsOf has, in each format, one failure with this message.
func reportsOf(message string) map[string]string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(message))
	quoted, _ := json.Marshal(message)
	return map[string]string{
		"junit":      fmt.Sprintf(`<testsuite><testcase classname="C"><failure type="r" message="%s"/></testcase><testcase/></testsuite>`, &escaped),
		"checkstyle": fmt.Sprintf(`<checkstyle><file><error source="r" message="%s"/><error severity="info"/></file></checkstyle>`, &escaped),
		"sarif":      fmt.Sprintf(`{"runs":[{"results":[{"ruleId":"r","message":{"text":%s}},{"level":"note"}]}]}`, quoted),
	}
}

// As a report, any text gives a summary within the limits. As a failure's message, it comes out as it went in.
func FuzzReports(f *testing.F) {
	for _, seed := range reportsOf("a <b> & \"c\"\n") {
		f.Add(seed)
	}
	f.Add(`<?xml version="1.0" encoding="latin1"?><testcase classname="C"><error>` + "caf\xe9 at C.f(C.java:7)</error></testcase>")
	f.Add(`<file name="x` + strings.Repeat("é", MaxTextBytes/2) + `">` + strings.Repeat(`<error line="1"/>`, MaxFailures+1) + "</file>")
	f.Add(`{"runs":[{"results":[{"suppressions":[{"status":"rejected"}],"locations":[{"physicalLocation":{"region":{"startLine":3}}}]}]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range Formats {
			s, _ := summarise(format, text) // one that breaks off still counts as far as it goes
			if len(s.Failures) != min(s.Total, MaxFailures) || !json.Valid(s.FailuresJSON()) {
				t.Errorf("%s: kept %d of %d failures as %s", format, len(s.Failures), s.Total, s.FailuresJSON())
			}
			for _, failure := range s.Failures {
				for _, field := range []string{failure.File, failure.Rule, failure.Message, failure.Test} {
					if len(field) > MaxTextBytes || !utf8.ValidString(field) {
						t.Errorf("%s: kept %q", format, field)
					}
				}
			}
		}
		message := strings.Map(func(r rune) rune {
			if r < ' ' && r != '\n' || r == 0xfffe || r == 0xffff { // XML cannot hold these
				return -1
			}
			return r
		}, text[:min(len(text), MaxTextBytes/3)])
		for format, report := range reportsOf(message) {
			if s, err := summarise(format, report); err != nil || s.Total != 1 || s.Failures[0].Rule != "r" || s.Failures[0].Message != strings.TrimSpace(message) {
				t.Errorf("%s gave %+v and %v", report, s, err)
			}
		}
	})
}
