package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// scriptServer is the one server that a script may have.
type scriptServer struct {
	t       *testing.T
	process *process
}

// TestScripts runs testdata/script. Beside testscript's own commands there are:
//
//	serve [FLAG...]   kills any earlier server, starts one on $WORK/data and sets ORDO_SERVER
//	settle            waits for its workflows to catch up
//	exits CODE ordo   runs ordo, which must end with CODE
func TestScripts(t *testing.T) {
	t.Parallel()
	examples, err := filepath.Abs(filepath.Join(checkout, "examples"))
	must(t, err)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "ORDO_SERVER="+nowhere, "EXAMPLES="+examples, quickExit)
			s := &scriptServer{t: t}
			env.Values[scriptServer{}] = s
			env.Defer(s.stop)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": func(ts *testscript.TestScript, _ bool, args []string) {
				s := ts.Value(scriptServer{}).(*scriptServer)
				s.stop()
				var address string
				s.process, address = serve(s.t, ts.MkAbs("data"), args...)
				ts.Setenv("ORDO_SERVER", address)
			},
			"settle": func(ts *testscript.TestScript, _ bool, _ []string) { ts.Check(settle(ts.Getenv("ORDO_SERVER"))) },
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				err := ts.Exec(args[1], args[2:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
					ts.Fatalf("%s: got %v, want exit %s", strings.Join(args[1:], " "), err, args[0])
				}
			},
		},
	})
}

func (s *scriptServer) stop() {
	if s.process != nil {
		s.process.kill()
	}
}
