package report

import (
	"errors"
	"strings"
	"testing"
)

var (
	rate  = Measure{Name: "rate", Unit: "k/s", HigherIsBetter: true}
	delay = Measure{Name: "delay", Unit: "µs"}
)

func row(subject, mode string, measure Measure, runs ...float64) Row {
	r := Row{Subject: subject, Mode: mode}
	for _, value := range runs {
		r.Add(Figures{{Measure: measure, Value: value}})
	}
	return r
}

func failed(r Row) Row {
	r.Fail(errors.New("a message was lost"))
	return r
}

func TestRowKeepsTheMedian(t *testing.T) {
	for want, runs := range map[float64][]float64{7: {7}, 3: {900, 1, 3}, 2.5: {4, 1, 2, 3}} {
		if got := row("ordo", "always", rate, runs...).Series[0].Median; got != want {
			t.Errorf("the median of %v is %v, want %v", runs, got, want)
		}
	}
}

func TestJudge(t *testing.T) {
	peers := []Row{
		row("slow", "always", rate, 10), row("fast", "always", rate, 20), row("unsynced", "none", rate, 999),
		row("laggard", "always", delay, 400), row("prompt", "always", delay, 200), row("unsynced", "none", delay, 1),
	}
	fiveTimes := Target{Measure: rate, Subject: "ordo", Mode: "always", PeerMode: "always", Limit: 5}
	nearlyAsPrompt := Target{Measure: delay, Subject: "ordo", Mode: "always", PeerMode: "always", Limit: 1.25}
	againstSlow := Target{Measure: rate, Subject: "ordo", Mode: "always", Against: "slow", Limit: 10}
	absolute := Target{Measure: delay, Subject: "ordo", Mode: "always", Limit: 300}

	for name, test := range map[string]struct {
		target Target
		value  float64
		peers  []Row
		peer   string
		ratio  float64
		want   Outcome
	}{
		"at the floor":      {fiveTimes, 100, peers, "fast", 5, Met},
		"below the floor":   {fiveTimes, 90, peers, "fast", 4.5, Missed},
		"below the ceiling": {nearlyAsPrompt, 100, peers, "prompt", 0.5, Met},
		"above the ceiling": {nearlyAsPrompt, 300, peers, "prompt", 1.5, Missed},
		"within a limit":    {absolute, 299, nil, "", 0, Met},
		"past a limit":      {absolute, 301, nil, "", 0, Missed},
		"its own set-up":    {fiveTimes, 100, append(peers, row("ordo, spinning", "always", rate, 500)), "fast", 5, Met},
		"a named row":       {againstSlow, 100, peers, "slow", 10, Met},
		"no like peer":      {fiveTimes, 100, peers[2:3], "", 0, NoPeer},
		"best peer unknown": {fiveTimes, 100, []Row{peers[0], failed(peers[1])}, "", 0, PeerFailed},
	} {
		rows := append([]Row{row("ordo", "always", test.target.Measure, test.value), row("ordo", "interval", test.target.Measure, 5)}, test.peers...)
		got := Judge([]Target{test.target}, rows)
		if len(got) != 1 || got[0].Peer != test.peer || got[0].Ratio != test.ratio || got[0].Outcome != test.want {
			t.Errorf("%s: got %+v, want %q at %v times %q", name, got, test.want, test.ratio, test.peer)
		}
	}
	if got := Judge([]Target{fiveTimes}, append(peers, failed(row("ordo", "always", rate, 100)))); got != nil {
		t.Errorf("a failed subject got the verdict %+v", got)
	}
}

func TestATargetOnTheWorstIsMissedByOneBadFigure(t *testing.T) {
	for measure, bad := range map[Measure]float64{rate: 1, delay: 900} {
		rows := []Row{row("ordo", "always", measure, 100, bad, 100)}
		verdict := Judge([]Target{{Measure: measure, Subject: "ordo", Mode: "always", Limit: 100, Worst: true}}, rows)[0]
		if verdict.Value != bad || verdict.Outcome != Missed || verdict.cells()[0] != "worst "+measure.Name {
			t.Errorf("%s: got %+v, shown as %q", measure.Name, verdict, verdict.cells())
		}
	}
}

func TestMarkdownShowsVerdictsSpreadAndFailures(t *testing.T) {
	rows := []Row{
		row("ordo", "always", rate, 1200, 1000, 1500),
		row("peer", "always", rate, 250),
		failed(row("peer", "interval", rate, 1)),
	}
	targets := []Target{{Measure: rate, Subject: "ordo", Mode: "always", PeerMode: "always", Limit: 5}}
	report := Report{Caveats: []string{"too short"}, Sections: []Section{{Suite: "rates", Title: "Rates", Rows: rows, Verdicts: Judge(targets, rows)}}}
	var page strings.Builder
	if err := report.WriteMarkdown(&page); err != nil {
		t.Fatal(err)
	}
	unpadded := strings.Join(strings.Fields(page.String()), " ")
	for _, want := range []string{
		"**Not fit to quote:** too short.",
		"| rates | rate | always | 1200 k/s | 250 k/s, peer | 4.80× | ≥ 5× | missed |",
		"| ordo (always) | 1200 (1000–1500) |",
		"| peer (interval) | failed |",
		"a message was lost",
	} {
		if !strings.Contains(unpadded, want) {
			t.Errorf("no %q in:\n%s", want, &page)
		}
	}
	if report.Failures() != 1 {
		t.Errorf("%d failures, want 1", report.Failures())
	}
}

func TestSmallNumbersAreNotRoundedToZero(t *testing.T) {
	for value, want := range map[float64]string{0: "0", 0.000123: "0.000123", 31.27: "31.3", 123456: "123456"} {
		if got := Number(value); got != want {
			t.Errorf("%v shows as %s, want %s", value, got, want)
		}
	}
}
