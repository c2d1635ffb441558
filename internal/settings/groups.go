package settings

import (
	"strconv"
	"strings"

	"github.com/ordo-bus/ordo/internal/problem"
)

func setConcurrencyGroups(s *Settings, text string) error {
	const mostGroups, mostPlaces = 1000, 1 << 24
	s.ConcurrencyGroups = map[string]int{}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		name, number, _ := strings.Cut(item, "=")
		places, err := strconv.Atoi(strings.TrimSpace(number))
		switch name = strings.TrimSpace(name); {
		case name == "" || err != nil || places < 1 || places > mostPlaces:
			return problem.New(problem.Usage, "%.80q is not a group's name with a cap from 1 to %d", item, mostPlaces).Fix("write it as db=4,mail=1")
		case s.ConcurrencyGroups[name] != 0:
			return problem.New(problem.Usage, "the group %.80q has two caps", name).Fix("give only one")
		case len(s.ConcurrencyGroups) == mostGroups:
			return problem.New(problem.Usage, "there are over %d groups", mostGroups).Fix("let nodes share groups")
		}
		s.ConcurrencyGroups[name] = places
	}
	return nil
}
