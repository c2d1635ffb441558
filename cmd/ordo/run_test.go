//go:build unix

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func workflowAround(t *testing.T, nodeType, config string) string {
	return writeFile(t, "w.yaml", fmt.Sprintf(`{workflowId: w,
		nodes: [{nodeId: in, type: API_TRIGGER}, {nodeId: it, type: %s, config: %s}, {nodeId: out, type: CONSOLE_TERMINAL}],
		edges: [{source: in, target: it}, {source: it, target: out}]}`, nodeType, config))
}

func TestRunAnswersEachRowOfAPipeThatStaysOpen(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{
		{"MAPPER", `{mapping: {share: 100 / payload.n}}`}, // on several cores
		{"LOOP_PREDICATE", `{targetPluginId: MAPPER, targetConfig: {mapping: {share: 100 / payload.n}}}`},
	} {
		run := prepare(t, nowhere, "run", workflowAround(t, c[0], c[1]), "--input", "-")
		rows, err := run.StdinPipe()
		must(t, err)
		run.start()
		for _, n := range []int{1, 2, 4} {
			_, err = fmt.Fprintf(rows, "{\"n\":%d}\n", n)
			must(t, err)
			awaitText(t, &run.stdout, fmt.Sprintf("{\"share\":%d}\n", 100/n))
		}
		_, err = io.WriteString(rows, "{\"n\":0}\n")
		must(t, err)
		run.exits(1)
		wantText(t, run.stderr.String(), "error: stdin:4: ")
	}
}

func TestInterruptingRunStopsItsChildren(t *testing.T) {
	t.Parallel()
	pidFile := filepath.Join(t.TempDir(), "pid")
	config := fmt.Sprintf(`{command: [sh, -c, 'echo $$ > "$0"; exec sleep 300', %q]}`, pidFile)
	run := prepare(t, nowhere, "run", workflowAround(t, "PROCESS_EXECUTOR", config)).start()
	var pid int
	await(t, "the child's id", func() bool {
		text, _ := os.ReadFile(pidFile)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	must(t, run.Process.Signal(os.Interrupt))
	run.exits(1)
	wantText(t, run.stderr.String(), "interrupted before the end")
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the child is still there (%v)", err)
	}
}
