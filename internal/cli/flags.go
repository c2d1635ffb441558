package cli

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ordo-bus/ordo/internal/moment"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/rows"
	"github.com/ordo-bus/ordo/internal/settings"
	"github.com/ordo-bus/ordo/message"
)

// number is a flag for a whole number in a range. Unlike pflag's, it does not read 010 as octal.
type number struct {
	value, least, most uint64
	given              bool
}

func addNumber(flags *pflag.FlagSet, name string, n number, usage string) *number {
	if n.most == 0 {
		n.most = math.MaxInt64
	}
	flags.Var(&n, name, usage)
	return &n
}

func (n *number) String() string { return strconv.FormatUint(n.value, 10) }
func (n *number) Type() string   { return "N" }

func (n *number) Set(text string) error {
	value, err := strconv.ParseUint(text, 10, 64)
	if err == nil && value >= n.least && value <= n.most {
		n.value, n.given = value, true
		return nil
	}
	if n.most == math.MaxInt64 {
		return problem.New(problem.Usage, "%.40q is not a whole number from %d up", text, n.least).Fix("write only its digits")
	}
	return problem.New(problem.Usage, "%.40q is not a whole number from %d to %d", text, n.least, n.most).Fix("choose one in that range")
}

// when is a flag for a sequence number or a time.
type when struct {
	moment.Moment
	least uint64
	text  string // as given
}

// addMoment declares one, whose sequence number may be no less than least.
func addMoment(flags *pflag.FlagSet, name string, least uint64, usage string) *when {
	w := &when{least: least}
	flags.Var(w, name, usage)
	return w
}

func (w *when) given() bool    { return w.text != "" }
func (w *when) String() string { return w.text }
func (w *when) Type() string   { return "SEQ|TIME" }

func (w *when) Set(text string) error {
	m, fault := moment.Parse(text, time.Now())
	if fault != nil {
		return fault
	} else if m.Time.IsZero() && m.Sequence < w.least {
		return problem.New(problem.Usage, "there is no message %d", m.Sequence).Fix("count from %d", w.least)
	}
	w.Moment, w.text = m, text
	return nil
}

// checkRange refuses a --to that is plainly before its --from.
func checkRange(from, to *when) error {
	if to.given() && from.Time.IsZero() == to.Time.IsZero() && (to.Sequence < from.Sequence || to.Time.Before(from.Time)) {
		return problem.New(problem.Usage, "%s is before --from %s", to, from).In("--to").Fix("swap them")
	}
	return nil
}

// span is a flag for a time span above zero.
type span time.Duration

func (s *span) Type() string { return "TIME" }

func (s *span) String() string {
	if *s == 0 {
		return ""
	}
	return time.Duration(*s).String()
}

func (s *span) Set(text string) error {
	d, err := settings.Span(text)
	*s = span(d)
	return err
}

// offer gives a flag's values to the shell's completion.
func offer(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // it fails only for an unknown flag
}

// addRowFlags declares the flags that say how to read a file of rows.
func addRowFlags(cmd *cobra.Command) *rows.Options {
	var o rows.Options
	flags := cmd.Flags()
	flags.StringVar(&o.Format, "format", "", "the file's `FORMAT`: jsonl, json, csv or tsv (default: by content)")
	flags.StringVar(&o.Encoding, "encoding", "", "the file's encoding by `NAME`, such as windows-1251 (default: by content)")
	flags.StringVar(&o.Types, "types", "", "CSV: a list of `COLUMN=TYPE`, where TYPE is text, number or boolean")
	flags.StringVar(&o.Delimiter, "delimiter", "", "CSV: the `CHARACTER` between cells, or tab")
	flags.StringVar(&o.Decimal, "decimal", "", "CSV: the decimal `MARK`, point or comma")
	flags.IntVar(&o.HeaderLine, "header-line", 0, "CSV: the `LINE` that holds the column names, from 1")
	offer(cmd, "format", "jsonl", "json", "csv", "tsv")
	offer(cmd, "decimal", "point", "comma")
	return &o
}

// checkFilters refuses a malformed filter before any server is asked.
func checkFilters(filters []string) error {
	for _, text := range filters {
		if _, err := message.ParseFilter(text); err != nil {
			return problem.From(err, problem.InvalidTopic)
		}
	}
	return nil
}

// mayBeEmpty are the flags for which no text is a value like any other.
var mayBeEmpty = []string{"key", "description", "text"}

// checkNotEmpty keeps a script's unset variable from passing as a flag that was left out, which often means "all".
func checkNotEmpty(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" && !slices.Contains(mayBeEmpty, flag.Name) {
			err = problem.New(problem.Usage, "it is empty").In("--%s", flag.Name).Fix("give it a value, or leave it out")
		}
	})
	return err
}

// sequenceArgument reads an argument that is a message's number.
func sequenceArgument(text string) (uint64, error) {
	n := number{least: 1, most: math.MaxInt64}
	if err := n.Set(text); err != nil {
		return 0, problem.From(err, problem.Usage).In("SEQ").Fix("give a message's header.sequenceNumber")
	}
	return n.value, nil
}
