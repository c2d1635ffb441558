package reference

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/engine"
	"github.com/ordo-bus/ordo/internal/engine/definition"
	"github.com/ordo-bus/ordo/internal/node"
)

type schema = map[string]any

// Schema returns a JSON Schema, in draft 7 as editors know it. It checks the
// shape of a file, and leaves the graph and the expressions to `ordo validate`.
func Schema(catalogue *node.Catalogue) ([]byte, error) {
	name := schema{"type": "string", "minLength": 1, "maxLength": definition.MaxNameChars}
	text, ignored := schema{"type": "string"}, schema{"description": "Accepted, with no effect."}
	colour := schema{"enum": []string{"teal", "sky", "violet", "magenta", "stone"}}
	definitions := schema{
		"session": object(schema{
			"sessionId": name, "name": name, "description": name, "initiator": name,
			"projectPath": schema{"type": "string", "minLength": 1, "maxLength": definition.MaxPathChars},
			"tags":        schema{"type": "object", "additionalProperties": text},
			"workflows": schema{"type": "object", "minProperties": 1, "additionalProperties": schema{
				"allOf": []any{ref("workflow"), schema{"required": []string{"description"}}},
			}},
			"assignments": ignored, "supervisors": ignored,
		}, "sessionId", "name", "description", "initiator", "projectPath", "workflows"),
		"workflow": object(schema{
			"workflowId": name, "description": text,
			"nodes":       schema{"type": "array", "minItems": 1, "maxItems": definition.MaxNodes, "items": ref("node")},
			"edges":       schema{"type": "array", "maxItems": definition.MaxEdges, "items": ref("edge")},
			"groupColors": schema{"type": "object", "additionalProperties": colour},
			"assignments": ignored, "supervisors": ignored, "admission": ignored,
		}, "workflowId", "nodes", "edges"),
		"edge": object(schema{
			"source": name, "target": name,
			"sourcePort": schema{"type": "string", "default": node.DefaultPort, "description": "The port that the edge carries; * is all but error."},
		}, "source", "target"),
	}
	shared := schema{}
	for _, o := range engine.PolicyOptions() {
		definitions[o.Name], shared[o.Name] = option(o), ref(o.Name)
	}
	definitions["timeoutSeconds"] = schema{"anyOf": []any{definitions["timeoutSeconds"], schema{"type": "string", "pattern": `\$\{`}}}

	var names []string
	var configs []any
	for _, category := range categories {
		for _, t := range typesOf(catalogue, category.Category) {
			spellings := append([]string{t.Name}, t.Aliases...)
			names, definitions[t.Name] = append(names, spellings...), config(t, shared)
			then := schema{"properties": schema{"type": schema{"description": t.Summary}, "config": ref(t.Name)}}
			if slices.ContainsFunc(t.Options(), func(o *node.Option) bool { return o.IsRequired }) {
				then["required"] = []string{"config"}
			}
			configs = append(configs, schema{
				"if": schema{"properties": schema{"type": schema{"enum": spellings}}, "required": []string{"type"}}, "then": then,
			})
		}
	}
	anyNode := object(schema{"nodeId": name, "type": schema{"enum": names}, "config": schema{}, "group": text, "color": colour}, "nodeId", "type")
	anyNode["allOf"], definitions["node"] = configs, anyNode

	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	err := encoder.Encode(schema{
		"$schema":  "http://json-schema.org/draft-07/schema#",
		"$comment": "Generated from the node types' declarations by: " + Regenerate,
		"title":    "Ordo workflow file",
		"if":       schema{"anyOf": []any{schema{"required": []string{"sessionId"}}, schema{"required": []string{"workflows"}}}},
		"then":     ref("session"), "else": ref("workflow"), "definitions": definitions,
	})
	return out.Bytes(), err
}

func ref(name string) schema { return schema{"$ref": "#/definitions/" + name} }

func object(properties schema, required ...string) schema {
	s := schema{"type": "object", "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		s["required"] = required
	}
	return s
}

func config(t *node.Type, shared schema) schema {
	s := group(t.Options())
	s["type"], s["description"] = []string{"object", "null"}, t.Summary
	properties := maps.Clone(shared)
	maps.Copy(properties, s["properties"].(schema))
	if t.Declares("engine") { // as text it is the type's own, and as an object the engine's
		properties["engine"] = schema{"if": schema{"type": "string"}, "then": properties["engine"], "else": shared["engine"]}
	}
	s["properties"] = properties
	return s
}

func group(options []*node.Option) schema {
	properties := schema{}
	var required []string
	for _, o := range options {
		for _, name := range append([]string{o.Name}, o.Aliases...) {
			properties[name] = option(o)
		}
		if o.IsRequired && len(o.Aliases) == 0 {
			required = append(required, o.Name)
		}
	}
	return object(properties, required...)
}

func option(o *node.Option) schema {
	s := schema{}
	switch {
	case o.Members != nil:
		s = group(o.Members)
	case len(o.Choices) > 0:
		// The list is for completion, and the pattern takes any letter case.
		s["type"], s["anyOf"] = "string", []any{schema{"enum": o.Choices}, schema{"pattern": anyCase(o.Choices)}}
	case o.Type == "string":
		s["type"] = []string{"string", "number", "boolean"} // as an expression, 5 and true need no quotes
	case o.Type == "integer":
		if s["type"] = "integer"; o.Least > math.MinInt32 {
			s["minimum"] = o.Least
		}
		if o.Most < math.MaxInt32 {
			s["maximum"] = o.Most
		}
	case o.Type == "boolean" || o.Type == "object": // not a list, for which one item may stand
		s["type"] = o.Type
	}
	if s["description"] = o.Help; o.DefaultValue != nil {
		s["default"] = o.DefaultValue
	}
	return s
}

var letter = regexp.MustCompile(`[A-Za-z]`)

func anyCase(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = regexp.QuoteMeta(word)
	}
	return "^(" + letter.ReplaceAllStringFunc(strings.Join(quoted, "|"), func(l string) string {
		return "[" + strings.ToUpper(l) + strings.ToLower(l) + "]"
	}) + ")$"
}
