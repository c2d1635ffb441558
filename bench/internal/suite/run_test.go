package suite

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/ordo-bus/ordo/bench/internal/report"
)

// runLetters runs trials named a, b and c, which leave a file behind and then
// do as outcome says. It returns the order in which they ran.
func runLetters(ctx context.Context, t *testing.T, outcome func(orderSoFar string) error) (order string, _ report.Section, _ error) {
	dataDir := t.TempDir()
	var trials []Trial
	for _, name := range []string{"a", "b", "c"} {
		trials = append(trials, Trial{Subject: name, Run: func(_ context.Context, dir string) (report.Figures, error) {
			if found, _ := filepath.Glob(filepath.Join(dataDir, "*", "*")); len(found) > 0 {
				t.Errorf("an earlier run left %v", found)
			}
			order += name
			err := os.WriteFile(filepath.Join(dir, "journal"), nil, 0o600)
			return report.Figures{{Measure: messageRate, Value: float64(len(order))}}, errors.Join(err, outcome(order))
		}})
	}
	letters := Suite{Trials: func(Plan) []Trial { return trials }}
	section, err := letters.Run(ctx, Plan{Runs: 3}, dataDir, log.New(io.Discard, "", 0))
	if left, _ := os.ReadDir(dataDir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	return order, section, err
}

func TestRunsAreInterleaved(t *testing.T) {
	order, section, err := runLetters(t.Context(), t, func(string) error { return nil })
	if err != nil || order != "abcbcacab" {
		t.Fatalf("ran %q (error %v)", order, err)
	}
	if got := section.Rows[0].Series[0].Median; got != 6 {
		t.Errorf("a ran 1st, 6th and 8th, but its median is %v", got)
	}
}

func TestAFailedRunVoidsItsRowOnly(t *testing.T) {
	order, section, err := runLetters(t.Context(), t, func(order string) error {
		if order == "abcb" {
			return errors.New("lost one")
		}
		return nil
	})
	if err != nil || order != "abcbcaca" {
		t.Fatalf("ran %q (error %v)", order, err)
	}
	if b := section.Rows[1]; b.Failure != "lost one" || b.Series != nil {
		t.Errorf("b is %+v", b)
	}
	if c := section.Rows[2]; len(c.Series[0].Runs) != 3 {
		t.Errorf("c is %+v", c)
	}
}

func TestAnInterruptStopsTheSuite(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	order, _, err := runLetters(ctx, t, func(string) error {
		interrupt()
		return nil
	})
	if !errors.Is(err, context.Canceled) || order != "a" {
		t.Errorf("ran %q (error %v)", order, err)
	}
}
