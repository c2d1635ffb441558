package node_test

import (
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/message"
)

func TestContentCannotRepeatAPayloadWithoutBound(t *testing.T) {
	var scope expr.Scope
	scope.SetBare(&message.Header{}, []byte(`"`+strings.Repeat("x", 1<<20)+`"`))
	for copies, tooLarge := range map[int]bool{127: false, 128: true} {
		setup := node.Setup{Report: &document.Report{}}
		option := document.Parse("f.yaml", []byte(strings.Repeat("- ${payload}\n", copies)), setup.Report)
		_, _, err := setup.Content(option, "the option").Eval(&scope)
		if (err != nil) != tooLarge || tooLarge && node.ClassOf(err) != node.PayloadTooLarge {
			t.Errorf("%d copies: %v", copies, err)
		}
	}
}
