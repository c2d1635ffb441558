package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ordo-bus/ordo/bench/internal/suite"
	"github.com/ordo-bus/ordo/bench/internal/system"
)

// Less than this is for tuning, not for quoting.
const (
	fullRuns     = 3
	fullDuration = 5 * time.Second
)

type options struct {
	suites         []*suite.Suite
	plan           suite.Plan
	dataDir        string
	jsonPath       string
	chartDir       string
	savedPath      string
	cpuProfilePath string
}

// parseOptions explains any error on complaints before it returns it.
func parseOptions(args []string, complaints io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("go run -C bench .", flag.ContinueOnError)
	flags.SetOutput(complaints)
	listFlag(flags, "suites", &o.suites, suite.All, suite.Groups, func(s *suite.Suite) string { return s.Name })
	listFlag(flags, "systems", &o.plan.Systems, system.All, nil, func(s *system.System) string { return s.Name })
	listFlag(flags, "modes", &o.plan.Modes, system.Modes, nil, func(m system.Mode) string { return string(m) })
	flags.Func("subjects", "run only the rows whose subject matches this `regexp`, such as ^ordo$", func(pattern string) (err error) {
		o.plan.Subjects, err = regexp.Compile(pattern)
		return err
	})
	flags.IntVar(&o.plan.Runs, "runs", fullRuns, "runs of each row")
	flags.DurationVar(&o.plan.Span.Duration, "duration", fullDuration, "measured length of a run")
	flags.Uint64Var(&o.plan.Span.MaxCount, "max-messages", defaultMaxMessages, "end a run early at this many messages, to spare the disk")
	flags.StringVar(&o.dataDir, "data", os.TempDir(), "`folder` in which each run's data is made and removed")
	flags.StringVar(&o.jsonPath, "json", "", "also write the report to this `file` as JSON")
	flags.StringVar(&o.chartDir, "charts", "", "also draw SVG charts into this `folder`")
	flags.StringVar(&o.savedPath, "from", "", "measure nothing, and make the tables and charts from this `file` of -json")
	flags.StringVar(&o.cpuProfilePath, "cpuprofile", "", "write a CPU profile of the publisher and subscriber to this `file`")
	for _, s := range system.All {
		if program := s.Program; flags.Lookup(program.Name) == nil {
			flags.StringVar(&program.Path, program.Name, "", "`path` of "+program.Name+" (default: "+program.Default+")")
		}
	}
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	o.suites = slices.DeleteFunc(slices.Clone(o.suites), func(s *suite.Suite) bool { return len(s.Planned(o.plan)) == 0 })
	err := o.validate(flags.Args())
	if err != nil {
		_, _ = fmt.Fprintln(complaints, err)
	}
	return o, err
}

const defaultMaxMessages = 100_000_000

func (o options) validate(leftOver []string) error {
	switch {
	case len(leftOver) > 0:
		return fmt.Errorf("unexpected argument %q; separate the names in a list with commas, and see -help", leftOver[0])
	case o.plan.Runs < 1 || o.plan.Span.Duration <= 0 || o.plan.Span.MaxCount < 1:
		return errors.New("-runs, -duration and -max-messages must be above zero")
	case o.savedPath != "" && o.jsonPath != "":
		return errors.New("-from measures nothing, so -json has nothing new to write; leave one of them out")
	case len(o.suites) == 0:
		return errors.New("nothing to run: none of these suites has one of these systems in one of these modes; widen -suites, -systems, -modes or -subjects")
	}
	return nil
}

// listFlag picks some of all by name or by group, keeping the order of all.
func listFlag[Item any](flags *flag.FlagSet, name string, picked *[]Item, all []Item, groups map[string][]Item, nameOf func(Item) string) {
	known := make([]string, len(all))
	for i, item := range all {
		known[i] = nameOf(item)
	}
	*picked = all
	usage := "comma-separated `list` (default " + strings.Join(known, ",") + ")"
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		known, usage = append(known, group), usage+"; "+group+" stands for several"
	}
	flags.Func(name, usage, func(list string) error {
		wanted := strings.Split(list, ",")
		for _, one := range wanted {
			if !slices.Contains(known, one) {
				return fmt.Errorf("%q is unknown; choose from %s", one, strings.Join(known, ", "))
			}
			for _, item := range groups[one] {
				wanted = append(wanted, nameOf(item))
			}
		}
		*picked = slices.DeleteFunc(slices.Clone(all), func(item Item) bool { return !slices.Contains(wanted, nameOf(item)) })
		return nil
	})
}

// caveats lists where the options fall short of the full method.
func (o options) caveats(fileSystem string) (caveats []string) {
	if o.plan.Runs < fullRuns {
		caveats = append(caveats, fmt.Sprintf("fewer than %d runs", fullRuns))
	}
	if o.plan.Span.Duration < fullDuration {
		caveats = append(caveats, fmt.Sprintf("runs shorter than %v", fullDuration))
	}
	if o.plan.Span.MaxCount < defaultMaxMessages {
		caveats = append(caveats, "-max-messages may have cut runs short")
	}
	if len(o.plan.Systems) < len(system.All) {
		caveats = append(caveats, "some systems were left out")
	}
	if o.plan.Subjects != nil {
		caveats = append(caveats, "-subjects may have left rows out")
	}
	if fileSystem == "tmpfs" || fileSystem == "ramfs" {
		caveats = append(caveats, "the data was in memory, where a sync does nothing (point -data at a disk)")
	}
	if o.cpuProfilePath != "" {
		caveats = append(caveats, "the profiler was on")
	}
	return caveats
}
