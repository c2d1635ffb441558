// Package hint guesses why a filter selects nothing, and spells the commands that are suggested.
package hint

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/message"
)

const (
	mostHints       = 3
	mostTypesListed = 12
)

// Filters returns a sentence for each filter that looks like a mistake.
func Filters(ctx context.Context, c *client.Client, filters []string) (hints []string) {
	registered, err := c.Types(ctx)
	if err != nil {
		return nil // a hint is not worth an error
	}
	var types []string
	for _, t := range registered {
		types = append(types, t.Name)
	}
	slices.Sort(types)
	types = slices.Compact(types)
	for _, filter := range filters {
		if hint := about(filter, types); hint != "" && len(hints) < mostHints && !slices.Contains(hints, hint) {
			hints = append(hints, hint)
		}
	}
	return hints
}

func about(text string, types []string) string {
	filter, err := message.ParseFilter(text)
	if err != nil {
		return ""
	}
	fixed := filter.Fixed()
	if strings.Contains(fixed.String(), "*") {
		return fmt.Sprintf("the * in %q is an ordinary character; it is a wildcard only as a whole part, as in Quote/*/fx", text)
	}
	if fixed.Type == "" || fixed.Reserved() || slices.Contains(types, fixed.Type) {
		return ""
	}
	unknown := fmt.Sprintf("nothing of the type %q has been published", fixed.Type)
	if nearest := problem.Nearest(fixed.Type, types); nearest != "" {
		return fmt.Sprintf("%s; did you mean %q?", unknown, nearest)
	}
	if _, err := os.Stat(text); err == nil {
		return "a filter is also the name of a file here; put * in quotes, so that the shell leaves it alone"
	}
	switch {
	case len(types) == 0:
		return "nothing has been published to this server; see `ordo pub --help`"
	case len(types) > mostTypesListed:
		types = append(types[:mostTypesListed:mostTypesListed], "...")
	}
	return unknown + "; the types are " + strings.Join(types, ", ")
}
