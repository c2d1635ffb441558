package definition

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ordo-bus/ordo/internal/document"
)

var colors = []string{"teal", "sky", "violet", "magenta", "stone"}

// Read takes a session or a bare workflow from a parsed file.
func Read(root *document.Value, report *document.Report) *Session {
	s := &Session{Source: root}
	if !report.Expect(root, document.Object, "a workflow file") {
		return s
	}
	if root.Get("sessionId") == nil && root.Get("workflows") == nil {
		s.ID, s.Bare = DefaultSession, true
		s.Workflows = []*Workflow{readWorkflow(root, report, optional)}
		return s
	}
	o := object{root, "the session", report}
	o.only("sessionId", "name", "description", "initiator", "projectPath", "tags", "workflows", "assignments", "supervisors")
	s.ID = o.pathSafeID("sessionId")
	s.Name = o.text("name", required, MaxNameChars)
	s.Description = o.text("description", required, MaxNameChars)
	s.Initiator = o.text("initiator", required, MaxNameChars)
	s.ProjectPath = o.text("projectPath", required, MaxPathChars)
	s.Tags = readTags(o)
	o.assignments()

	workflows := o.field("workflows", required, document.Object)
	if workflows == nil {
		return s
	}
	if len(workflows.Members) == 0 {
		report.Refuse(workflows.At, "add one", "the session has no workflow")
	}
	for _, m := range workflows.Members {
		if !report.Expect(m.Value, document.Object, fmt.Sprintf("workflow %.80q", m.Key)) {
			continue
		}
		w := readWorkflow(m.Value, report, required)
		if w.ID != "" && w.ID != m.Key {
			report.Warn(m.At, "make the two the same", "the workflow listed as %.80q has the workflowId %q, which is ignored", m.Key, w.ID)
			// The key becomes the id, so it is checked as one.
			listed := document.Member{Key: "key", Value: &document.Value{Kind: document.String, At: m.At, Text: m.Key}}
			w.ID = memberAlone(listed, "a workflow", report).pathSafeID("key")
		}
		s.Workflows = append(s.Workflows, w)
	}
	return s
}

func readTags(o object) map[string]string {
	tags := map[string]string{}
	if v := o.field("tags", optional, document.Object); v != nil {
		for _, m := range v.Members {
			if o.report.Expect(m.Value, document.String, fmt.Sprintf("tag %.80q", m.Key)) {
				tags[m.Key] = m.Value.Text
			}
		}
	}
	return tags
}

func readWorkflow(v *document.Value, report *document.Report, description need) *Workflow {
	o := object{v, "the workflow", report}
	o.only("workflowId", "description", "nodes", "edges", "groupColors", "assignments", "supervisors", "admission")
	w := &Workflow{Source: v, ID: o.pathSafeID("workflowId"), Description: o.text("description", description, MaxNameChars)}
	o.assignments()
	if admission := v.Get("admission"); admission != nil {
		report.Warn(admission.At, "remove it", "admission is not supported, and has no effect")
	}
	if groups := o.field("groupColors", optional, document.Object); groups != nil {
		for _, m := range groups.Members {
			memberAlone(m, "groupColors", report).color(m.Key)
		}
	}
	nodes, nodesOK := o.list("nodes", 1, MaxNodes)
	edges, edgesOK := o.list("edges", 0, MaxEdges)
	w.Partial = !nodesOK || !edgesOK
	for _, item := range nodes {
		w.addNode(item, report)
	}
	if nodesOK {
		for _, item := range edges {
			w.addEdge(item, report)
		}
	}
	return w
}

func (w *Workflow) node(id string) *Node {
	if i := slices.IndexFunc(w.Nodes, func(n *Node) bool { return n.ID == id }); i >= 0 {
		return w.Nodes[i]
	}
	return nil
}

func (w *Workflow) addNode(v *document.Value, report *document.Report) {
	if !report.Expect(v, document.Object, "a node") {
		w.Partial = true
		return
	}
	o := object{v, "a node", report}
	n := &Node{Source: v, ID: o.id("nodeId")}
	if n.ID != "" {
		o.what = fmt.Sprintf("node %q", n.ID)
	}
	o.only("nodeId", "type", "config", "group", "color")
	n.Type = o.text("type", required, MaxNameChars)
	n.Group = o.text("group", optional, MaxNameChars)
	n.Color = o.color("color")
	if n.Config = o.field("config", optional, document.Object); n.Config == nil {
		n.Config = &document.Value{Kind: document.Object, At: v.At}
	}
	checkSecrets(n.Config, "", o)

	switch first := w.node(n.ID); {
	case n.ID == "":
		w.Partial = true
	case first != nil:
		report.Refuse(v.Get("nodeId").At, "rename one of them", "the node id %q is already used on line %d", n.ID, first.Source.At.Line)
		w.Partial = true
	default:
		w.Nodes = append(w.Nodes, n)
	}
}

func (w *Workflow) addEdge(v *document.Value, report *document.Report) {
	if !report.Expect(v, document.Object, "an edge") {
		w.Partial = true
		return
	}
	o := object{v, "an edge", report}
	o.only("source", "target", "sourcePort")
	e := &Edge{Source: v, From: w.endpoint(o, "source"), To: w.endpoint(o, "target"), Port: o.text("sourcePort", optional, MaxNameChars)}
	if e.Port == "" {
		e.Port = "default"
	}
	if e.From == nil || e.To == nil {
		w.Partial = true
		return
	}
	for _, first := range w.Edges {
		if first.From == e.From && first.To == e.To && first.Port == e.Port {
			report.Refuse(v.At, "remove one of them", "the edge from %q to %q on port %q is already on line %d",
				e.From.ID, e.To.ID, e.Port, first.Source.At.Line)
			return
		}
	}
	w.Edges = append(w.Edges, e)
}

func (w *Workflow) endpoint(edge object, key string) *Node {
	id := edge.text(key, required, MaxNameChars)
	n := w.node(id)
	if n == nil && id != "" {
		const mostSuggestions = 20 // each is a comparison with every id
		mend := "add that node, or name another"
		if edge.report.Count() < mostSuggestions {
			var ids []string
			for _, n := range w.Nodes {
				ids = append(ids, n.ID)
			}
			mend = document.Suggest(id, ids)
		}
		edge.report.Refuse(edge.value.Get(key).At, mend, "the edge's %s %q is not a node", key, id)
	}
	return n
}

type need bool

const (
	required need = true
	optional need = false
)

// object reads the fields of one object, and names it in problems.
type object struct {
	value  *document.Value
	what   string
	report *document.Report
}

func memberAlone(m document.Member, what string, report *document.Report) object {
	return object{&document.Value{Members: []document.Member{m}}, what, report}
}

func (o object) only(keys ...string) { o.report.OnlyKeys(o.value, o.what, keys...) }

func (o object) field(key string, need need, kind document.Kind) *document.Value {
	v := o.value.Get(key)
	if v == nil && need == required {
		o.report.Refuse(o.value.At, "add it", "%s lacks the field %q", o.what, key)
	}
	if v == nil || !o.report.Expect(v, kind, fmt.Sprintf("%q of %s", key, o.what)) {
		return nil
	}
	return v
}

// text returns "" for a field that is absent or refused.
func (o object) text(key string, need need, maxChars int) string {
	v := o.field(key, need, document.String)
	switch {
	case v == nil:
	case strings.TrimSpace(v.Text) == "":
		if need == required {
			o.report.Refuse(v.At, "give it a value", "%q of %s is blank", key, o.what)
		}
	case utf8.RuneCountInString(v.Text) > maxChars:
		o.report.Refuse(v.At, "shorten it", "%q of %s is longer than %d characters", key, o.what, maxChars)
	default:
		return v.Text
	}
	return ""
}

func (o object) id(key string) string {
	id := o.text(key, required, MaxNameChars)
	if strings.ContainsFunc(id, unicode.IsControl) {
		o.report.Refuse(o.value.Get(key).At, "remove it", "the id %q holds a control character", id)
	} else if id != strings.TrimSpace(id) {
		o.report.Warn(o.value.Get(key).At, "remove it", "the id %q starts or ends with a space", id)
	}
	return id
}

// pathSafeID reads an id that will stand in URLs and file names.
func (o object) pathSafeID(key string) string {
	id := o.id(key)
	if strings.ContainsAny(id, `/\`) || strings.Contains(id, "..") {
		o.report.Refuse(o.value.Get(key).At, "use - or _ instead", `the id %q holds "/", "\" or ".."`, id)
	} else if id == "." {
		o.report.Refuse(o.value.Get(key).At, "give it a name", `the id "." would drop out of a URL`)
	}
	return id
}

func (o object) color(key string) string {
	color := o.text(key, optional, MaxNameChars)
	if color != "" && !slices.Contains(colors, color) {
		o.report.Refuse(o.value.Get(key).At, document.Suggest(color, colors), "%q is not a colour", color)
	}
	return color
}

func (o object) list(key string, least, most int) ([]*document.Value, bool) {
	v := o.field(key, required, document.List)
	if v == nil {
		return nil, false
	}
	if n := len(v.Items); n < least || n > most {
		o.report.Refuse(v.At, fmt.Sprintf("give it %d to %d", least, most), "%s has %d %s", o.what, n, key)
		return nil, false
	}
	return v.Items, true
}

func (o object) assignments() {
	for _, key := range []string{"assignments", "supervisors"} {
		switch v := o.field(key, optional, document.List); {
		case v == nil || len(v.Items) == 0:
		case len(v.Items) > MaxAssignments:
			o.report.Refuse(v.At, fmt.Sprintf("keep at most %d", MaxAssignments), "%s has %d %s", o.what, len(v.Items), key)
		default:
			o.report.Warn(v.At, "remove them", "%s are not supported, and have no effect", key)
		}
	}
}
