//go:build unix

package outside_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/internal/engine/enginetest"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/outside"
	"github.com/ordo-bus/ordo/internal/nodes/outside/reach"
	"github.com/ordo-bus/ordo/message"
)

const process = "PROCESS_EXECUTOR"

func script(text string) string { return fmt.Sprintf("command: [sh, -c, %q]\n", text) }

func TestWhatAProcessEmits(t *testing.T) {
	const payload = `{"n":1.10}`
	for _, c := range [][3]string{
		{script("echo a; echo b >&2"), "exitCode success timedOut outputTruncated stdout stderr", `default 0 true false false "a\nb" ""`},
		{script("echo a; echo b >&2") + "captureStderr: true", "stdout stderr", `default "a" "b"`},
		{script("echo a") + "includeOutput: false\nincludeInput: true", "stdout input", `default null {"n":1.10}`},
		{script("cat") + "inputMode: STDIN\noutputFormat: JSON", "output", `default {"n":1.10}`},
		{script("cat") + "outputFormat: RAW", "", `default ""`},
		{script("echo a") + "outputFormat: PASSTHROUGH", "", `default {"n":1.10}`},
		{script("pwd") + "workingDir: /\ninto: r", "n r.stdout", `default 1.10 "/"`},
		{script("echo 1; exit 3") + "outputFormat: JSON\nfailureMode: CONTINUE\nrouteByExitCode: true", "exitCode success output", `failure 3 false null`},
		{script("kill -9 $$") + "failureMode: CONTINUE", "exitCode timedOut", `default 137 false`},
		{script("seq 9; seq 99999") + "outputFormat: JSON\nfailureMode: CONTINUE\nmaxOutputLines: 2", "stdout outputTruncated parseError",
			`default "1\n2" true "its output was cut short; raise maxOutputLines or maxOutputBytes"`},
		{script("seq 2") + "maxOutputLines: 2\nmaxOutputBytes: 0", "outputTruncated", `default false`},
		{script("echo aéb") + "maxOutputBytes: 2", "stdout outputTruncated", `default "a" true`},
	} {
		try(t, open, process, c[0], payload).want(c[1], c[2])
	}
	try(t, open, process, script("echo why; exit 3"), payload).wantFailure(node.WorkflowExecution, `sh ended with exit code 3: "why"`)
	try(t, open, process, script("echo no")+"outputFormat: JSON", payload).wantFailure(node.WorkflowExecution, "did not print JSON")
	try(t, open, process, "command: [no-such-program]", payload).wantFailure(node.WorkflowExecution, "could not be started")

	r := try(t, open, process, script(`echo '{"a":{"b":[7]}}'`)+"metadataFrom: {cost: a.b, absent: c}", payload)
	wantEqual(t, r.NodeStatus("it").Notes.String()+r.messages[0].Metadata().String(), `{"cost":[7]}{"exitCode":0}`)
}

func TestALongLabelIsLeftOutOfTheStatus(t *testing.T) {
	r := try(t, open, process, "command: [cat]\ninputMode: STDIN\nmetadataFrom: {long: a, short: b}", `{"a":"`+strings.Repeat("x", 5000)+`","b":1}`)
	wantEqual(t, r.NodeStatus("it").Notes.String(), `{"short":1}`)
	wantEqual(t, strings.Contains(r.log, `"long" of metadataFrom is left out`), true)
}

func TestTheEnvironmentOfAProcess(t *testing.T) {
	t.Setenv("ORDO_SECRET_OTHER", secret)
	t.Setenv("ORDO_KEY", secret)
	t.Setenv("ORDO_VAR_A", "passed")
	r := startNode(t, open, process, script(`echo $YUKTA_PAYLOAD $YUKTA_METADATA_A_B $YUKTA_METADATA_C $ORDO_VAR_A $ORDO_SECRET_OTHER $ORDO_KEY`)+
		"inputMode: ENV\nenv: {YUKTA_METADATA_C: 'own ${payload.n}'}")
	must(t, r.Offer(enginetest.Message(`{"n":1}`).WithMetadata(message.Metadata{}.WithText("a.b", "x").WithText("c", "y"))))
	r.end().want("stdout", `default "{\"n\":1} x own 1 passed"`)

	folder := t.TempDir()
	try(t, open, process, "command: [printenv, PWD]\nworkingDir: "+folder, `{}`).want("stdout", `default "`+folder+`"`)
	try(t, open, process, "command: ['true']\ninputMode: ENV", `"`+strings.Repeat("x", 4<<20)+`"`).wantFailure(node.IllegalArgument, "inputMode STDIN")
}

func TestDataStaysDataInAShell(t *testing.T) {
	t.Chdir(t.TempDir())
	const value = "a  'b' \"c\" $(touch ran) `touch ran`; touch ran\n* \\ $HOME"
	for _, config := range []string{
		"command: [printf, '%s', '${payload}']",
		"{command: [printf, '%s', '${payload}', '|', cat], useShell: true}",
		`{command: ['printf %s "${payload}" | cat'], useShell: true}`,
		script(`printf %s ${payload}`), script(`printf %s '${payload}'`), script(`printf %s "${payload}"`),
		script("# it's a comment\n" + `printf %s "$(printf %s ${payload})"`),
		script(`: $((1 + (2))) "(" \'; printf %s ${payload}`),
		"command: [/bin/sh, -o, errexit, -c, --, 'printf %s ${payload}']",
		"{command: [sh, -c, 'printf %s ${payload}'], useShell: true}",
		"command: [env, sh, -ec, 'printf %s ${payload}']",
	} {
		try(t, open, process, config, fmt.Sprintf("%q", value)).want("stdout", fmt.Sprintf("default %q", value))
	}
	must(t, os.WriteFile("second.sh", []byte(`echo "$2"`), 0o666))
	try(t, open, process, "command: [sh, second.sh, -c, 'no script: ${payload}']", `1`).want("stdout", `default "no script: 1"`)
	try(t, open, process, script(`echo $((${payload} * 2))`), `21`).want("stdout", `default "42"`)
	try(t, open, process, script(`echo $((${payload} * 2))`), `"x[$(touch ran)]"`).wantFailure(node.WorkflowExecution, "must be a whole number")
	if _, err := os.Stat("ran"); err == nil {
		t.Error("data was run as code")
	}
}

func TestAProcessIsStoppedWithItsChildren(t *testing.T) {
	for name, ending := range map[string]string{"its time is up": "wait", "the run is closed": "wait", "it ends first": "exit"} {
		t.Run(name, func(t *testing.T) {
			// The grandchild holds a pipe open, so the pipe's end shows that it is gone.
			t.Chdir(t.TempDir())
			must(t, syscall.Mkfifo("pipe", 0o666))
			r := startNode(t, open, process, script("exec 3>pipe; (trap '' TERM; sleep 60) >/dev/null 2>&1 & "+ending)+"failureMode: CONTINUE\ntimeout: ${payload}")
			r.Send(map[bool]string{true: "1", false: "60"}[name == "its time is up"])
			pipe, err := os.Open("pipe")
			must(t, err)
			defer pipe.Close()
			switch name {
			case "its time is up":
				r.end().want("exitCode timedOut success", "default -1 true false")
			case "it ends first":
				r.end().want("exitCode", "default 0")
			default:
				r.Close()
			}
			_ = pipe.SetReadDeadline(time.Now().Add(20 * time.Second)) // macOS has none for a named pipe
			_, err = io.ReadAll(pipe)
			must(t, err)
		})
	}
}

func TestOnlyListedProgramsRun(t *testing.T) {
	policy := outside.Policy{Limits: reach.Limits{Executables: []string{"echo"}}}
	catalogue := base().With(outside.Types(policy)...)
	try(t, policy, process, "command: ['${payload}', hi]", `"echo"`).want("stdout", `default "hi"`)
	try(t, policy, process, "command: ['${payload}', hi]", `"./echo"`).wantFailure(node.IllegalArgument, "not in plugins.allowed-executables")
	wantRefused(t, catalogue, process, "command: [cat]", "not in plugins.allowed-executables")
	wantRefused(t, catalogue, process, "{command: [echo], useShell: true}", "a shell could run")
	wantRefused(t, catalogue, process, "{command: [echo], env: {LD_PRELOAD: x}}", "could make a listed program run another")
}

func TestAProcessNeverShowsASecret(t *testing.T) {
	const given = "env: {K: 'decrypted:key'}\n"
	try(t, open, process, given+script(`echo "<$K>"`), `{}`).want("stdout", `default "<******>"`)
	try(t, open, process, given+script(`echo "<$K>"`)+"maxOutputBytes: 8", `{}`).want("stdout", `default "<"`)
	try(t, open, process, given+script(`echo "$K"; exit 1`), `{}`).wantFailure(node.WorkflowExecution, "******")
	try(t, open, process, "command: ['decrypted:key']", `{}`).wantFailure(node.WorkflowExecution, "****** could not be started")
}

func TestReports(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.MkdirAll("build/deep", 0o777), syscall.Mkfifo("build/TEST-pipe.xml", 0o666))
	for name, content := range map[string]string{
		"build/deep/TEST-a.xml": `<testsuites><testsuite><testcase name="ok"/><testcase classname="p.SumTest" name="adds">
			<failure type="AssertionError" message="3 is not 4">at org.junit.Assert.fail(Assert.java:9)
			at p.SumTest.adds(SumTest.java:12)</failure></testcase></testsuite></testsuites>`,
		"build/TEST-broken.xml": `<testsuite><testcase`,
		"style.xml":             `<checkstyle><file name="A.java"><error line="3" severity="error" message="tab" source="NoTab"/><error severity="info"/></file></checkstyle>`,
		"many.xml":              `<checkstyle><file name="B.java">` + strings.Repeat(`<error/>`, 60) + `</file></checkstyle>`,
		"scan.sarif": `{"runs":[{"results":[{"kind":"pass"},{"suppressions":[{}]},{"ruleId":"R1","message":{"text":"bad"},
			"locations":[{"physicalLocation":{"artifactLocation":{"uri":"b.go"},"region":{"startLine":5}}}]}]}]}`,
	} {
		must(t, os.WriteFile(name, []byte(content), 0o666))
	}
	r := try(t, open, process, script("exit 1")+`failureMode: CONTINUE
reports: [{format: junit, glob: "**/TEST-*.xml"}, {format: checkstyle, glob: ./style.xml}, {format: SARIF, glob: "*.sarif"}, {format: junit, glob: none}]`, `{}`)
	r.want("totalFailures failures", `default 3 [{"kind":"junit","file":"SumTest.java","line":12,"rule":"AssertionError","message":"3 is not 4","test":"p.SumTest.adds"},`+
		`{"kind":"checkstyle","file":"A.java","line":3,"rule":"NoTab","message":"tab"},{"kind":"sarif","file":"b.go","line":5,"rule":"R1","message":"bad"}]`)
	wantEqual(t, strings.Count(r.log, "a report was not read"), 2)

	r = try(t, open, process, "{command: ['true'], reports: [{format: checkstyle, glob: many.xml}]}", `{}`)
	r.want("totalFailures", "default 60")
	wantEqual(t, strings.Count(r.messages[0].Payload().String(), "B.java"), 50)
	try(t, open, "FILE_READ", "{baseDir: build, path: TEST-pipe.xml}", `{}`).wantFailure(node.IO, "not a regular file")
}
