package demo

import (
	"bytes"
	"net"
	"os"
	"testing"

	"github.com/ordo-bus/ordo/server"
)

func TestTheWorkflowIsTheExample(t *testing.T) {
	example, err := os.ReadFile("../../../examples/late-flights.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.HasPrefix(workflow, []byte("workflowId:")) || !bytes.HasSuffix(example, workflow) {
		t.Error("late-flights.yaml differs from the one in examples/; copy it, without its opening comment")
	}
}

func TestAnotherPortIsTakenOnlyIfNoneWasAskedFor(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	options := Options{Server: server.Options{Listen: taken.Addr().String()}}
	if _, err := start(t.Context(), &options); err == nil {
		t.Fatal("it started on a port that was taken")
	}
	options.AnyPort = true
	s, err := start(t.Context(), &options)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Close(); err != nil {
		t.Error(err)
	}
}
