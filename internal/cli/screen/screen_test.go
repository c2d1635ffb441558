package screen

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/message"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"plain, Zürich, 東京 and 🙂":  "plain, Zürich, 東京 and 🙂",
		"a\nb\tc\r\x1b[0m":         `a\nb\tc\u000d\u001b[0m`,
		"1234567\x7f12345678":      `1234567\u007f12345678`,
		"\u009b\u202e\u2066\u061c": `\u009b\u202e\u2066\u061c`,
		"\x9b\xff":                 `\ufffd\ufffd`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestPlainPrefixStopsAtEveryOtherByteInEveryPlace(t *testing.T) {
	for b := range 256 {
		for at := range 19 {
			text := []byte(strings.Repeat(" ~", 10))
			text[at] = byte(b)
			want := at
			if b >= ' ' && b <= '~' {
				want = len(text)
			}
			if got := plainPrefix(text); got != want {
				t.Fatalf("with byte %#x at %d: got %d, want %d", b, at, got, want)
			}
		}
	}
}

func FuzzEscapedJSONIsSafeAndMeansTheSame(f *testing.F) {
	f.Add("a\\\x7f\u0085\u202e\u2029\"é")
	f.Fuzz(func(t *testing.T, text string) {
		if shown := Escape(text); !utf8.ValidString(shown) || strings.ContainsFunc(shown, unicode.IsControl) {
			t.Fatalf("%q is shown as %q", text, shown)
		}
		encoded, _ := json.Marshal(text)
		var got string
		if err := json.Unmarshal([]byte(Escape(string(encoded))), &got); err != nil || utf8.ValidString(text) && got != text {
			t.Fatalf("%q came back as %q, %v", text, got, err)
		}
	})
}

func TestTableAlignsByWidthOnScreen(t *testing.T) {
	var stdout strings.Builder
	s := New(t.Context(), &stdout, &stdout, Options{})
	table := s.Table("CITY", "N")
	table.Row("東京都", 1)
	table.Row(Red.Of("Oslo"), 2)
	table.Print()
	table.Fit = true
	table.Row("Rio", strings.Repeat("都", 50))
	table.Print()
	s.Remark("end")
	if want := "CITY    N\n東京都  1\nOslo    2\nRio     " + strings.Repeat("都", 35) + "…\nend\n"; stdout.String() != want {
		t.Errorf("got:\n%swant:\n%s", &stdout, want)
	}
}

func TestContent(t *testing.T) {
	long := `"` + strings.Repeat("é", 2000) + `"`
	for want, payload := range map[string]message.Payload{
		`{"a":"b\":","c":[1]}`:  message.JSON([]byte(`{"a":"b\":","c":[1]}`)),
		`3 bytes: a\nb`:         message.Bytes([]byte("a\nb")),
		`2 bytes, in hex: 00ff`: message.Bytes([]byte{0, 0xff}),
		long[:mostPayloadShown-1] + "… (3.9 KiB; --json prints it all)": message.JSON([]byte(long)),
	} {
		if got := Content(message.New(message.Topic{}, payload)).render(false); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestClockShowsTheDateOfAnotherDay(t *testing.T) {
	now := time.Date(2030, 3, 2, 0, 0, 1, 5e6, time.UTC)
	if got := Clock(now, now) + " " + Clock(now.Add(-2*time.Second), now); got != "00:00:01.005 2030-03-01 23:59:59" {
		t.Error(got)
	}
}

type failingWriter struct{ err error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.err }

func TestAFailedWriteIsKeptForFlush(t *testing.T) {
	full := errors.New("no room")
	s := New(t.Context(), failingWriter{full}, new(strings.Builder), Options{})
	s.Line("lost")
	s.Remark("this flushes")
	if err := s.Flush(); !errors.Is(err, full) {
		t.Errorf("got %v, want %v", err, full)
	}
}
