package reports

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
)

// eachElement decodes every element of this name, however deep.
func eachElement[T any](r io.Reader, name string, visit func(*T)) error {
	decoder := xml.NewDecoder(r)
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		charset, err := htmlindex.Get(label)
		if err != nil {
			return nil, err
		}
		return charset.NewDecoder().Reader(input), nil
	}
	for sawElement := false; ; {
		token, err := decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && sawElement:
			return nil
		case errors.Is(err, io.EOF):
			return errors.New("it is not XML")
		case err != nil:
			return err
		}
		start, ok := token.(xml.StartElement)
		if sawElement = sawElement || ok; ok && start.Name.Local == name {
			var element T
			if err := decoder.DecodeElement(&element, &start); err != nil {
				return err
			}
			visit(&element)
		}
	}
}

func lineNumber(text string) int {
	line, _ := strconv.Atoi(text) // 0 says that there is none
	return line
}

type testCase struct {
	Name     string      `xml:"name,attr"`
	Class    string      `xml:"classname,attr"`
	File     string      `xml:"file,attr"`
	Line     string      `xml:"line,attr"`
	Failures []testFault `xml:"failure"`
	Errors   []testFault `xml:"error"`
}

type testFault struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Trace   string `xml:",chardata"`
}

var stackFrame = regexp.MustCompile(`at (\S+)\(([^():]+):(\d+)\)`)

func parseJUnit(r io.Reader, add func(Failure)) error {
	return eachElement(r, "testcase", func(c *testCase) {
		for _, fault := range slices.Concat(c.Failures, c.Errors) {
			f := Failure{File: c.File, Line: lineNumber(c.Line), Rule: fault.Type, Message: cmp.Or(fault.Message, fault.Trace), Test: c.Name}
			if c.Class != "" {
				f.Test = c.Class + "." + c.Name
			}
			// Java's reports have the place only in the trace.
			for _, frame := range stackFrame.FindAllStringSubmatch(fault.Trace, 200) {
				if f.File == "" && c.Class != "" && strings.Contains(frame[1], c.Class) {
					f.File, f.Line = frame[2], lineNumber(frame[3])
				}
			}
			add(f)
		}
	})
}

type checkedFile struct {
	Name     string `xml:"name,attr"`
	Findings []struct {
		Line     string `xml:"line,attr"`
		Severity string `xml:"severity,attr"`
		Message  string `xml:"message,attr"`
		Source   string `xml:"source,attr"`
	} `xml:"error"`
}

func parseCheckstyle(r io.Reader, add func(Failure)) error {
	return eachElement(r, "file", func(file *checkedFile) {
		for _, finding := range file.Findings {
			if finding.Severity != "ignore" && finding.Severity != "info" {
				add(Failure{File: file.Name, Line: lineNumber(finding.Line), Rule: finding.Source, Message: finding.Message})
			}
		}
	})
}

type sarifResult struct {
	RuleID, Kind, Level string
	Message             struct{ Text string }
	Suppressions        []struct{ Status string }
	Locations           []struct {
		PhysicalLocation struct {
			ArtifactLocation struct{ URI string }
			Region           struct{ StartLine int }
		}
	}
}

func (r *sarifResult) fails() bool {
	for _, suppression := range r.Suppressions {
		if cmp.Or(suppression.Status, "accepted") == "accepted" {
			return false
		}
	}
	return cmp.Or(r.Kind, "fail") == "fail" && r.Level != "none" && r.Level != "note"
}

func parseSARIF(r io.Reader, add func(Failure)) error {
	var log struct {
		Runs []struct{ Results []sarifResult }
	}
	if err := json.NewDecoder(r).Decode(&log); err != nil {
		return err
	}
	for _, run := range log.Runs {
		for _, result := range run.Results {
			if !result.fails() {
				continue
			}
			f := Failure{Rule: result.RuleID, Message: result.Message.Text}
			if len(result.Locations) > 0 {
				place := result.Locations[0].PhysicalLocation
				f.File, f.Line = place.ArtifactLocation.URI, place.Region.StartLine
			}
			add(f)
		}
	}
	return nil
}
