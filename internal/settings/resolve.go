package settings

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/problem"
)

const (
	variablePrefix = "ORDO_"
	configVariable = variablePrefix + "CONFIG"
)

// workflowVariables start the names of the variables that workflows read.
var workflowVariables = []string{"ORDO_VAR_", "ORDO_SECRET_", "ORDO_VARIABLES_ALLOWED"}

// onlyComments matches a file whose settings are all commented out.
var onlyComments = regexp.MustCompile(`\A(\s*#.*)+\s*\z`)

// FlagKeys are the settings that have a flag of the same name. Commands read
// them; a server is handed only [Keys].
var FlagKeys = []string{"app", "data", "journal", "key", "listen", "server", "shared-memory", "sync", "timeout", "tls", "tls-ca", "upstream"}

// Sources are where settings come from, the strongest first.
type Sources struct {
	Flags       map[string]string // those of FlagKeys that were given
	Set         []string          // KEY=VALUE; the last one for a key wins
	Environment []string          // as os.Environ returns it
	ConfigFile  string            // or else ORDO_CONFIG, or else none
}

// Resolved holds the winning value of each setting that was given.
type Resolved struct {
	Flags  map[string]string // of FlagKeys
	Values map[string]string // of Keys, checked, for Parse
	Places map[string]string // where each was given, for errors
	// Ignored names ORDO_* variables that resemble no setting. They are not
	// refused, since platforms add their own, as Kubernetes does ORDO_PORT.
	Ignored []string
}

// Resolve merges the sources. A bad key or value is refused, with its place,
// even where a stronger source overrides it.
func Resolve(sources Sources) (Resolved, error) {
	r := Resolved{Flags: map[string]string{}, Values: map[string]string{}, Places: map[string]string{}}
	variables := map[string]string{}
	for _, entry := range sources.Environment {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, variablePrefix) && value != "" {
			variables[name] = value
		}
	}
	if sources.ConfigFile == "" {
		sources.ConfigFile = variables[configVariable]
	}
	if err := r.readFile(sources.ConfigFile); err != nil {
		return r, err
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if err := r.readVariable(name, variables[name]); err != nil {
			return r, problem.From(err, problem.Usage).In("%s", name)
		}
	}
	for _, entry := range sources.Set {
		name, value, found := strings.Cut(entry, "=")
		if !found {
			if _, host, hasUser := strings.Cut(entry, "@"); hasUser { // a URL, whose password stays off the screen
				entry = "...@" + host
			}
			return r, problem.New(problem.Usage, "%.100q has no value", entry).In("--set").Fix("write KEY=VALUE, such as cache.ttl=12h")
		}
		if _, err := r.put(name, value, "--set "+name); err != nil {
			return r, problem.From(err, problem.Usage).In("--set %.100s", name)
		}
	}
	for name, value := range sources.Flags {
		r.Flags[name], r.Places[name] = value, "--"+name
	}
	return r, nil
}

// Variable returns the environment variable for a key: ORDO_CACHE_TTL for cache.ttl.
func Variable(key string) string {
	return variablePrefix + strings.ToUpper(strings.NewReplacer(".", "_", "-", "_").Replace(key))
}

func allNames() []string {
	names := slices.Clone(FlagKeys)
	for _, key := range Keys {
		names = append(names, key.Name)
	}
	return names
}

// put checks and stores a value, and returns its key's main name.
func (r *Resolved) put(name, value, place string) (string, error) {
	if slices.Contains(FlagKeys, name) {
		r.Flags[name], r.Places[name] = value, place
		return name, nil
	}
	key, err := Find(name)
	if err != nil {
		return "", problem.From(err, problem.Usage).Fix("%s", document.Suggest(name, allNames()))
	}
	r.Values[key.Name], r.Places[key.Name] = value, place
	return key.Name, key.set(new(Settings), strings.TrimSpace(value))
}

func (r *Resolved) readVariable(name, value string) error {
	if name == configVariable || slices.ContainsFunc(workflowVariables, func(start string) bool { return strings.HasPrefix(name, start) }) {
		return nil
	}
	var bare, sameSection []string
	for _, key := range allNames() {
		if name == Variable(key) {
			_, err := r.put(key, value, name)
			return err
		}
		bare = append(bare, strings.TrimPrefix(Variable(key), variablePrefix))
		if section, _, dotted := strings.Cut(key, "."); dotted && strings.HasPrefix(name, Variable(section)+"_") {
			sameSection = append(sameSection, Variable(key))
		}
	}
	unknown := problem.New(problem.Usage, "the variable is not a setting")
	if nearest := problem.Nearest(strings.TrimPrefix(name, variablePrefix), bare); len(nearest) > len("SYNC") {
		// Shorter names are a letter or two from too many ordinary words.
		return unknown.Fix("did you mean %s%s?", variablePrefix, nearest)
	}
	if len(sameSection) > 0 {
		return unknown.Fix("unset it, or use %s", strings.Join(sameSection, " or "))
	}
	r.Ignored = append(r.Ignored, name)
	return nil
}

func (r *Resolved) readFile(path string) error {
	if path == "" {
		return nil
	}
	text, err := document.ReadFile(path)
	if err != nil || onlyComments.Match(text) {
		return err
	}
	var report document.Report
	if root := document.Parse(path, text, &report); root != nil && root.Kind != document.Null {
		if report.Expect(root, document.Object, "a file of settings") {
			r.readSection("", root, map[string]int{}, &report)
		}
	}
	return report.Err()
}

// readSection takes nested keys and dotted ones alike. Lines has where each key was set.
func (r *Resolved) readSection(prefix string, section *document.Value, lines map[string]int, report *document.Report) {
	for _, member := range section.Members {
		name := prefix + member.Key
		switch member.Value.Kind {
		case document.Object:
			r.readSection(name+".", member.Value, lines, report)
			continue
		case document.Null:
			report.Refuse(member.At, "give it one, or remove the line", "%.100q has no value", name)
			continue
		}
		values := []string{member.Value.Text}
		if member.Value.Kind == document.List {
			values = nil
			for _, item := range member.Value.Items {
				if report.Expect(item, document.String, "each item of "+name) {
					values = append(values, item.Text)
				}
			}
		}
		key, err := r.put(name, strings.Join(values, ","), member.At.String())
		if line, repeated := lines[key]; err != nil {
			report.Add(member.At, problem.From(err, problem.Usage))
		} else if repeated {
			report.Refuse(member.At, "remove one of them", "%s is already set on line %d", key, line)
		}
		lines[key] = member.At.Line
	}
}
