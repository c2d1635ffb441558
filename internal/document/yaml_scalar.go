package document

import (
	"math/big"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// What a bare word means is settled here, and not by the library, whose answers
// depend on its version and on the range of a float64.
var (
	yamlDecimal = regexp.MustCompile(`^(?:\+|(-))?(0|[1-9](?:_?\d)*)?(?:\.((?:\d(?:_?\d)*)?))?([eE][-+]?\d+)?$`)
	yamlRadix   = regexp.MustCompile(`^[-+]?0[xob][[:xdigit:]][[:xdigit:]_]{0,255}$`)
)

func yamlScalar(n *yaml.Node, at Position) *Value {
	if n.Style == 0 || n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" {
		switch n.Value {
		case "", "~", "null", "Null", "NULL":
			return &Value{Kind: Null, At: at}
		case "true", "True", "TRUE", "false", "False", "FALSE":
			return &Value{Kind: Bool, At: at, Text: strings.ToLower(n.Value)}
		}
		if text, ok := jsonNumber(n.Value); ok {
			return &Value{Kind: Number, At: at, Text: text}
		}
	}
	return &Value{Kind: String, At: at, Text: n.Value}
}

// jsonNumber respells a YAML number. What JSON cannot hold stays text: .inf,
// and 00501, which is far more often a code than an octal number.
func jsonNumber(text string) (string, bool) {
	if yamlRadix.MatchString(text) {
		n, ok := new(big.Int).SetString(text, 0)
		return n.String(), ok
	}
	match := yamlDecimal.FindStringSubmatch(text)
	if match == nil || match[2]+match[3] == "" {
		return "", false
	}
	sign, whole, fraction, exponent := match[1], match[2], match[3], match[4]
	if whole == "" {
		whole = "0"
	}
	switch {
	case fraction != "":
		fraction = "." + fraction
	case strings.Contains(text, "."):
		fraction = ".0"
	}
	return strings.ReplaceAll(sign+whole+fraction+exponent, "_", ""), true
}
