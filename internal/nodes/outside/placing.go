package outside

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

var placeholderPattern = regexp.MustCompile(`\$\{[^}]+\}`)

// slot is where one placeholder's value goes.
type slot struct {
	before string // the result so far
	after  string // the rest of the template, as written
	opens  bool   // nothing is written before it, so it may supply a base
}

// fill resolves a template, and has escape fit each value to its slot. Escape
// gives a rule in place of a value that cannot fit. A lone placeholder is the
// whole, and variables are the operator's, so neither is escaped.
func fill(t *expr.Template, scope *expr.Scope, escape func(at slot, value string) (escaped, rule string)) (string, error) {
	if t.IsLone() || t.IsConstant() {
		return t.Text(scope)
	}
	source := t.String()
	places := placeholderPattern.FindAllStringIndex(source, -1)
	var refusal error
	text, err := t.Escaped(scope, func(before, value string) string {
		start, end := places[0][0], places[0][1]
		places = places[1:]
		written := source[start:end]
		if strings.HasPrefix(written, "${env.") || strings.HasPrefix(written, "${sys.") {
			return value
		}
		escaped, rule := escape(slot{before, source[end:], start == 0}, value)
		if rule != "" && refusal == nil {
			refusal = node.IllegalArgument.Errorf("the value of %s cannot go there: %s", written, rule)
		}
		return escaped
	})
	if err != nil {
		return "", err
	}
	return text, refusal
}

const dotsRule = "a part of a path may not be only dots"

// climbs reports whether value could leave its part of a path as . or ..
func climbs(before, value string) bool {
	part := before[strings.LastIndexAny(before, `/\`)+1:] + value
	return value != "" && len(part) <= 2 && strings.Trim(part, ".") == ""
}

// inPath is inName, for a path whose base a value may supply.
func inPath(at slot, value string) (escaped, rule string) {
	if at.opens {
		return value, ""
	}
	return inName(at, value)
}

// inName keeps a value inside one name of a file's path.
func inName(at slot, value string) (escaped, rule string) {
	switch {
	case strings.ContainsAny(value, "/\\\x00"):
		return "", `a name in a path may not hold /, \ or NUL`
	case climbs(at.before, value):
		return "", dotsRule
	}
	return value, ""
}

// inURL keeps a value inside its part of a URL.
func inURL(at slot, value string) (escaped, rule string) {
	_, rest, _ := strings.Cut(at.before, "://")
	switch {
	case at.opens:
		return value, ""
	case strings.ContainsAny(rest, "?#"):
	case !strings.Contains(rest, "/"):
		return inAuthority(rest, placeholderPattern.ReplaceAllString(at.after, "x"), value)
	case climbs(rest, value):
		return "", dotsRule
	}
	return percentEncode(value), ""
}

var (
	wholeHost  = regexp.MustCompile(`^([\w.-]*|\[[0-9A-Fa-f:.]+\])(:\d+)?$`)
	partOfName = regexp.MustCompile(`^[\w-]*$`)
)

// inAuthority places a value between a URL's :// and its path.
func inAuthority(before, after, value string) (escaped, rule string) {
	if end := strings.IndexAny(after, "/?#"); end >= 0 {
		after = after[:end]
	}
	host := before[strings.LastIndexByte(before, '@')+1:]
	switch {
	case strings.Contains(after, "@"): // a user or a password
		return percentEncode(value), ""
	case host != "" && after == "" && strings.HasPrefix(value, "/"): // as in ${env.BASE}${payload.path}
		parts := strings.Split(value, "/")
		for i, part := range parts {
			if climbs("", part) {
				return "", dotsRule
			}
			parts[i] = percentEncode(part)
		}
		return strings.Join(parts, "/"), ""
	case host == "" && wholeHost.MatchString(value),
		// Nothing may lengthen a finished name, as example.co to example.com.
		host != "" && partOfName.MatchString(value) && (value == "" || after != "" || strings.ContainsAny(host[len(host)-1:], ".:-")):
		return value, ""
	}
	return "", "it would change the URL's host; write the / or ? before it in the URL itself"
}

func percentEncode(value string) string {
	return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}
