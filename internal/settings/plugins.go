package settings

import (
	"strings"

	"github.com/ordo-bus/ordo/internal/nodes/outside/reach"
)

// Plugins says which nodes may reach outside the server, and how far.
type Plugins struct {
	Enabled []string
	Limits  reach.Limits
}

var pluginKeys = []Key{
	{"plugins.allowed-executables", "", "", "The programs that PROCESS_EXECUTOR may run, with commas between; * is any.",
		func(s *Settings, text string) error {
			s.Plugins.Limits.Executables = nil
			for program := range strings.SplitSeq(text, ",") { // a path may hold spaces
				if program = strings.TrimSpace(program); program != "" {
					s.Plugins.Limits.Executables = append(s.Plugins.Limits.Executables, program)
				}
			}
			return reach.CheckExecutables(s.Plugins.Limits.Executables)
		}},
	{"plugins.allowed-hosts", "", "", "The only hosts that nodes may connect to: names, *.suffix, addresses or ranges. Empty is any.",
		hosts(func(l *reach.Limits) *reach.Hosts { return &l.AllowedHosts })},
	{"plugins.denied-hosts", "", "", "Hosts that nodes may never connect to.",
		hosts(func(l *reach.Limits) *reach.Hosts { return &l.DeniedHosts })},
	{"plugins.enabled", "", "", "The node types that may reach outside the server, with commas between.",
		func(s *Settings, text string) (err error) {
			s.Plugins.Enabled, err = reach.ParseTypeNames(words(text))
			return err
		}},
	{"plugins.file-root", "", "", "The folder that holds all that FILE_READ, FILE_WRITE and SQLite may open. Empty is anywhere.",
		func(s *Settings, text string) error {
			s.Plugins.Limits.FileRoot = text
			return nil
		}},
}

func hosts(field func(*reach.Limits) *reach.Hosts) func(*Settings, string) error {
	return func(s *Settings, text string) (err error) {
		*field(&s.Plugins.Limits), err = reach.ParseHosts(words(text)...)
		return err
	}
}

func words(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }
