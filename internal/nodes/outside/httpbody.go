package outside

import (
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
)

// requestBody is a JSON value whose strings may hold placeholders.
type requestBody struct {
	written  *document.Value
	template *expr.Template // of a string
	parts    []*requestBody // of a list or an object
}

func compileBody(v *document.Value, what string, s *node.Setup) *requestBody {
	b := &requestBody{written: v}
	if v.Kind == document.String {
		b.template = s.Template(v, what)
	}
	for _, item := range v.Items {
		b.parts = append(b.parts, compileBody(item, what, s))
	}
	for _, m := range v.Members {
		b.parts = append(b.parts, compileBody(m.Value, what, s))
	}
	return b
}

// render returns the body, or nil if there is none, and gives the header a Content-Type if it lacks one.
func (b *requestBody) render(scope *expr.Scope, header http.Header) (io.Reader, error) {
	if b == nil {
		return nil, nil
	}
	declared := header.Get("Content-Type")
	if b.template != nil && !b.template.IsLone() && declared != "" {
		text, err := b.template.Escaped(scope, bodyEscape(declared))
		return strings.NewReader(text), err
	}
	v, err := b.eval(scope)
	switch {
	case err != nil || v.IsNull():
		return nil, err
	case declared != "":
	case v.Kind() == expr.KindString:
		header.Set("Content-Type", "text/plain; charset=utf-8")
	default:
		header.Set("Content-Type", "application/json")
	}
	return strings.NewReader(textOrJSON(v)), nil
}

func (b *requestBody) eval(scope *expr.Scope) (expr.Value, error) {
	if b.template != nil {
		v, _, err := b.template.Eval(scope)
		return v, err
	}
	if len(b.parts) == 0 {
		return expr.FromJSON(b.written.JSON()), nil
	}
	values, budget := make([]expr.Value, len(b.parts)), node.Budget(0)
	for i, part := range b.parts {
		var err error
		if values[i], err = part.eval(scope); err != nil {
			return expr.Null(), err
		}
		if err := budget.Spend(values[i].Size(), "the body"); err != nil {
			return expr.Null(), err
		}
	}
	if b.written.Kind == document.List {
		return expr.List(values...), nil
	}
	members := make([]expr.Member, len(values))
	for i, v := range values {
		members[i] = field(b.written.Members[i].Key, v)
	}
	return expr.Map(members...), nil
}

// bodyEscape fits values into text of a type whose syntax is known. It is nil for any other.
func bodyEscape(contentType string) func(before, value string) string {
	switch mediaType, _, _ := mime.ParseMediaType(contentType); {
	case mediaType == "application/x-www-form-urlencoded":
		return func(_, value string) string { return percentEncode(value) }
	case isJSONType(mediaType):
		// Outside a string this leaves a number alone, and lets no value write a key.
		return func(_, value string) string {
			quoted := expr.AppendJSONString(nil, value)
			return string(quoted[1 : len(quoted)-1])
		}
	}
	return nil
}
