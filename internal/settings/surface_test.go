package settings_test

import (
	"fmt"
	"testing"

	"github.com/ordo-bus/ordo/internal/golden"
	"github.com/ordo-bus/ordo/internal/settings"
)

func TestSettingsAreKept(t *testing.T) {
	var lines []string
	for _, name := range settings.FlagKeys {
		lines = append(lines, name+" variable "+settings.Variable(name))
	}
	for _, key := range settings.Keys {
		lines = append(lines, key.Name+" variable "+settings.Variable(key.Name), fmt.Sprintf("%s default %q", key.Name, key.Default))
		if key.Alias != "" {
			lines = append(lines, key.Name+" alias "+key.Alias)
		}
	}
	golden.Check(t, "testdata/settings.txt", lines)
}
