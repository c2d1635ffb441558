package httpapi

import (
	"net/http"

	files "github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/problem"
)

type nodeTypeRow struct {
	Type       string        `json:"type"`
	Category   node.Category `json:"category"`
	Tier       string        `json:"tier"`
	Restricted bool          `json:"restricted"`
	Enabled    bool          `json:"enabled"`
}

func (a *API) listNodeTypes(w http.ResponseWriter, _ *http.Request) error {
	var rows []nodeTypeRow
	catalogue := a.Runner.Options().Catalogue
	for _, t := range catalogue.Types() {
		enabled := catalogue.Resolve(&files.Value{Kind: files.String, Text: t.Name}, new(files.Report)) != nil
		rows = append(rows, nodeTypeRow{t.Name, t.Category, "CORE", t.Restricted, enabled})
	}
	return succeed(w, http.StatusOK, rows)
}

type nodeType struct {
	Type         string        `json:"type"`
	Category     node.Category `json:"category"`
	Description  string        `json:"description"`
	UsagePattern string        `json:"usagePattern"`
	OutputPorts  []string      `json:"outputPorts"`
	ConfigSchema []nodeOption  `json:"configSchema"`
}

type nodeOption struct {
	Name         string   `json:"name"`
	Type         string   `json:"type"`
	Required     bool     `json:"required"`
	DefaultValue any      `json:"defaultValue"`
	Options      []string `json:"options"`
	Description  string   `json:"description"`
}

func (a *API) getNodeType(w http.ResponseWriter, r *http.Request) error {
	catalogue := a.Runner.Options().Catalogue
	t := catalogue.Lookup(r.PathValue("type"))
	if t == nil {
		return problem.New(problem.NotFound, "%.80q is not a node type", r.PathValue("type")).Fix("/api/plugins lists them")
	}
	options, usage := []nodeOption{}, "{}"
	for _, o := range t.Options() {
		options = append(options, nodeOption{o.Name, o.Type, o.IsRequired, o.DefaultValue, append([]string{}, o.Choices...), o.Help})
	}
	if len(t.Examples) > 0 {
		usage = t.Examples[0].Config
	}
	return succeed(w, http.StatusOK, nodeType{t.Name, t.Category, t.Summary, usage, usualPorts(t, usage, catalogue), options})
}

// usualPorts are those of a type's first example, since ports depend on options.
func usualPorts(t *node.Type, config string, catalogue *node.Catalogue) []string {
	if t.Category == node.Terminal {
		return []string{}
	}
	var report files.Report
	if root := files.Parse(t.Name, []byte(config), &report); root != nil {
		plan, _, ok := t.Build(node.Setup{NodeID: t.Name, Config: root, Catalogue: catalogue, Report: &report})
		if plan.Close != nil {
			_ = plan.Close() // it has done no work
		}
		if ok {
			return plan.Ports
		}
	}
	return []string{node.DefaultPort}
}
