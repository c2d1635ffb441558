package outside

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/outside/reports"
)

const (
	structuredOutput  = "STRUCTURED"
	jsonOutput        = "JSON"
	rawOutput         = "RAW"
	passthroughOutput = "PASSTHROUGH"
)

// mostNoteBytes bounds a label of the node's status, which a server stores with every commit and in the run's history.
const mostNoteBytes = 4 << 10

type processNode struct {
	command                                  []*expr.Template
	workingDir                               *expr.Template
	env                                      []namedTemplate
	timeout                                  timeLimit
	failureMode                              failureMode
	inputMode, outputFormat                  string
	useShell, captureStderr, routeByExitCode bool
	includeOutput, includeInput              bool
	concurrency, maxLines, maxBytes          int
	reports                                  []reports.Source
	metadataFrom                             []document.Member
	into                                     destination

	policy *Policy
}

func processExecutor(p *Policy) *node.Type {
	return node.Define("PROCESS_EXECUTOR", node.Processor,
		"Runs a program for each message, and emits what it printed.",
		func(n *processNode, f *node.Fields) { n.policy = p; n.declare(f) },
		(*processNode).plan,
		node.Restricted(),
		node.Example("Pass a value as an argument", "command: [echo, '${payload.name}']\noutputFormat: RAW\ninto: printed",
			`{"name":"a; b"}`, `default {"name":"a; b","printed":"a; b"}`),
	)
}

func (n *processNode) declare(f *node.Fields) {
	f.Each("command", "The program and its arguments.", func(v *document.Value, what string, s *node.Setup) {
		n.command = append(n.command, s.Template(v, what))
	}).Required()
	f.Template(&n.workingDir, "workingDir", "The folder to run in.")
	declareNamed(f, &n.env, "env", "Environment variables to add.", n.policy.checkVariableName)
	n.timeout.declare(f, "timeout", "Seconds until the program and its children are killed.", 300)
	f.Bool(&n.useShell, "useShell", "Join the command with spaces and give it to sh -c. Values stay data.").Default(false)
	f.Bool(&n.captureStderr, "captureStderr", "Keep standard error apart, rather than merge it into stdout.").Default(false)
	n.failureMode.declare(f, "Whether a non-zero exit, or the time-out, fails the message or is emitted.")
	f.Bool(&n.routeByExitCode, "routeByExitCode", "Emit on success for exit code 0 and on failure otherwise. Needs CONTINUE.").Default(false)
	f.Int(&n.concurrency, "concurrency", "Programs running at once. Outputs keep their order.").Min(1).Max(mostConcurrency).Default(4)
	f.Int(&n.maxLines, "maxOutputLines", "Lines kept of each stream; 0 is no cap.").Min(0).Default(10000)
	f.Int(&n.maxBytes, "maxOutputBytes", "Bytes kept of each stream; 0 is the most, 256 MiB.").Min(0).Max(mostOutputBytes).Default(defaultMaxBytes)
	f.Bool(&n.includeOutput, "includeOutput", "Put stdout and stderr in the result.").Default(true)
	f.Bool(&n.includeInput, "includeInput", "Put the input's payload in the result.").Default(false)
	f.Enum(&n.inputMode, "inputMode", "How the program gets the payload.", "NONE", "STDIN", "ENV").Default("NONE")
	f.Enum(&n.outputFormat, "outputFormat", "What is emitted.", structuredOutput, jsonOutput, rawOutput, passthroughOutput).Default(structuredOutput)
	f.Each("reports", "Reports to read afterwards, each {format, glob}: junit, checkstyle or sarif.", n.readReportOption)
	f.Custom("metadataFrom", "Labels of the node's status, each with a dotted path in the printed JSON.", "object", func(v *document.Value, what string, s *node.Setup) {
		s.Report.Expect(v, document.Object, what)
		for _, m := range v.Members {
			s.Report.Expect(m.Value, document.String, s.Describe(m.Key))
		}
		n.metadataFrom = v.Members
	})
	n.into.declare(f)
}

func (n *processNode) readReportOption(v *document.Value, _ string, s *node.Setup) {
	var source reports.Source
	var f node.Fields
	f.Enum(&source.Format, "format", "The report's format.", reports.Formats...).Required()
	f.String(&source.Glob, "glob", "Its files, under workingDir.").Required()
	item := *s
	if item.Config = v; f.Decode(&item) && !reports.ValidGlob(source.Glob) {
		item.Refuse("glob", "write it relative to workingDir, as build/**/*.xml", "%.80q cannot be a report's glob", source.Glob)
	}
	n.reports = append(n.reports, source)
}

func (n *processNode) plan(s *node.Setup) node.Plan {
	if n.useShell && n.policy.listsExecutables() {
		s.Refuse("useShell", "remove it, or set plugins.allowed-executables to *", "a shell could run programs that are not listed")
	} else if program := n.command[0]; program.IsConstant() {
		if refusal := n.policy.checkExecutable(program.String()); refusal != nil {
			s.Refuse("command", refusal.Mend, "%s", refusal.Cause)
		}
	}
	if n.outputFormat == passthroughOutput && n.into != "" {
		s.Refuse("into", "remove it, or choose another outputFormat", "PASSTHROUGH has no answer to put into a field")
	}
	if len(n.reports) > 0 && (n.outputFormat == rawOutput || n.outputFormat == passthroughOutput) {
		s.Report.Warn(s.Config.Get("reports").At, "use STRUCTURED or JSON", "node %q: %s output has no place for reports", s.NodeID, n.outputFormat)
	}
	return node.Plan{
		Handle: n.handle, Ports: n.failureMode.outcomePorts(n.routeByExitCode, "routeByExitCode", s),
		Blocks: true, Concurrency: n.concurrency, IdleTimeout: max(n.timeout.idle(), n.timeout.fixed+n.timeout.fixed/10),
	}
}

// execution is a program that has ended.
type execution struct {
	command        *exec.Cmd
	exitCode       int
	timedOut       bool
	took           time.Duration
	stdout, stderr *capture
}

func (n *processNode) handle(call node.Call) error {
	if err := n.into.check(call); err != nil {
		return err
	}
	command, err := n.newCommand(call)
	if err != nil {
		return err
	}
	ctx, limit, stop, err := n.timeout.start(call)
	if err != nil {
		return err
	}
	defer stop()
	e, err := n.run(ctx, command)
	switch program := command.Args[0]; {
	case errors.Is(err, syscall.E2BIG):
		return node.IllegalArgument.Errorf("an argument or variable of %s is longer than the system allows; send such a value with inputMode STDIN", program)
	case err != nil:
		return node.WorkflowExecution.Errorf("%s could not be started: %w; check command and workingDir", program, node.IO.Errorf("%w", withoutQuotedName(err)))
	case call.Context().Err() != nil:
		return call.Context().Err()
	case n.failureMode.continues():
	case e.timedOut:
		return node.WorkflowExecution.Errorf("%s timed out: %w", program, node.Timeout.Errorf("it was killed after %s; raise timeout if it needs longer", limit))
	case e.exitCode != 0:
		return node.WorkflowExecution.Errorf("%s ended with exit code %d%s", program, e.exitCode, e.lastWords(call))
	}
	return n.emit(call, e)
}

func withoutQuotedName(err error) error {
	if notFound, ok := errors.AsType[*exec.Error](err); ok {
		return notFound.Err
	}
	return err
}

// lastWords quotes the end of the output, where programs say what went wrong.
func (e *execution) lastWords(call node.Call) string {
	text := cmp.Or(e.stderr.text(call.Scope()), e.stdout.text(call.Scope()))
	return saying(call, expr.String(strings.ToValidUTF8(text[max(0, len(text)-longestExcerpt):], "")))
}

func (n *processNode) newCommand(call node.Call) (*exec.Cmd, error) {
	line, err := buildCommand(n.command, n.useShell, call.Scope())
	if err != nil {
		return nil, err
	}
	if refusal := n.policy.checkExecutable(line.arguments[0]); refusal != nil {
		return nil, node.IllegalArgument.Errorf("%w", refusal)
	}
	command := exec.Command(line.arguments[0], line.arguments[1:]...)
	if isBatchFile(command.Path) && strings.ContainsAny(strings.Join(line.arguments[1:], ""), "&|<>^%!\"()\r\n") {
		return nil, node.IllegalArgument.Errorf("a batch file would read an argument as code; pass the value through env")
	}
	if n.workingDir != nil {
		if command.Dir, err = fill(n.workingDir, call.Scope(), inPath); err != nil {
			return nil, err
		}
	}
	if command.Env, err = n.environment(call, command.Dir); err != nil {
		return nil, err
	}
	command.Env = append(command.Env, line.variables...)
	if slices.ContainsFunc(slices.Concat(command.Args, command.Env), func(text string) bool { return strings.Contains(text, "\x00") }) {
		return nil, node.IllegalArgument.Errorf("an argument or variable would hold NUL; send such a value with inputMode STDIN")
	}
	if n.inputMode == "STDIN" {
		input, err := payloadText(call)
		if err != nil {
			return nil, err
		}
		command.Stdin = strings.NewReader(input)
	}
	return command, nil
}

// environment lists the variables; of two with one name, the later counts.
func (n *processNode) environment(call node.Call, workingDir string) ([]string, error) {
	variables := append(inheritedVariables(), "ORDO_IDEMPOTENCY_KEY="+idempotencyKey(call).UUID())
	if folder, err := filepath.Abs(workingDir); workingDir != "" && err == nil {
		variables = append(variables, "PWD="+folder) // os/exec does so only for a command with no Env
	}
	if n.inputMode == "ENV" {
		more, err := messageVariables(call)
		if err != nil {
			return nil, err
		}
		variables = append(variables, more...)
	}
	var budget node.Budget
	for _, variable := range n.env {
		value, present, err := resolve(variable.value, call.Scope())
		if err = cmp.Or(err, budget.Spend(len(value), "the variables")); err != nil {
			return nil, err
		} else if present {
			variables = append(variables, variable.name+"="+value)
		}
	}
	return variables, nil
}

// run fails only if the program cannot be started. It leaves no child behind.
func (n *processNode) run(ctx context.Context, command *exec.Cmd) (*execution, error) {
	e := &execution{command: command, stdout: newCapture(n.maxLines, n.maxBytes), stderr: newCapture(n.maxLines, n.maxBytes)}
	if command.Stdout, command.Stderr = e.stdout, e.stdout; n.captureStderr {
		command.Stderr = e.stderr
	}
	command.WaitDelay = time.Second // for children that outlive it and still have its pipes
	began := time.Now()
	kill, err := startGroup(command)
	if err != nil {
		return nil, err
	}
	kill = sync.OnceFunc(kill)
	defer kill()
	disarm := context.AfterFunc(ctx, kill)
	if err := command.Wait(); command.ProcessState == nil {
		disarm()
		return nil, err
	}
	e.took, e.exitCode = time.Since(began), exitCode(command.ProcessState)
	if e.timedOut = !disarm() && e.exitCode != 0; e.timedOut {
		e.exitCode = -1
	}
	return e, nil
}

func (n *processNode) emit(call node.Call, e *execution) error {
	printed, parseErr := n.printedJSON(call, e)
	for _, m := range n.metadataFrom {
		if v, found := printed.At(m.Value.Text); found && v.Size() > mostNoteBytes {
			call.Log(slog.LevelWarn, fmt.Sprintf("the label %q of metadataFrom is left out, since it is over %d bytes", m.Key, mostNoteBytes))
		} else if found {
			call.Note(m.Key, v.AppendJSON(nil))
		}
	}
	m, err := call.Input(), error(nil)
	switch n.outputFormat {
	case rawOutput:
		m, err = n.into.place(call, expr.String(e.stdout.text(call.Scope())))
	case structuredOutput:
		m, err = n.into.place(call, n.result(call, e))
	case jsonOutput:
		if e.exitCode != 0 {
			printed, parseErr = expr.Null(), nil
		}
		if parseErr != nil && !n.failureMode.continues() {
			return node.WorkflowExecution.Errorf("%s did not print JSON: %w", e.command.Args[0], parseErr)
		}
		result := n.result(call, e).WithField("output", printed)
		if parseErr != nil {
			result = result.WithField("parseError", expr.String(call.Scope().Redact(parseErr.Error())))
		}
		m, err = n.into.place(call, result)
	}
	if err == nil {
		call.Emit(outcomePort(n.routeByExitCode, e.exitCode == 0), withLabel(m, "exitCode", e.exitCode))
	}
	return err
}

// printedJSON reads stdout as JSON, if the node has a use for that.
func (n *processNode) printedJSON(call node.Call, e *execution) (expr.Value, error) {
	if n.outputFormat != jsonOutput && len(n.metadataFrom) == 0 {
		return expr.Null(), nil
	}
	if e.stdout.truncated() {
		return expr.Null(), errors.New("its output was cut short; raise maxOutputLines or maxOutputBytes")
	}
	v, err := parseAnswer(call, e.stdout.kept)
	if err != nil && !n.captureStderr {
		err = fmt.Errorf("%w; if it also writes to standard error, set captureStderr", err)
	}
	return v, err
}

func (n *processNode) result(call node.Call, e *execution) expr.Value {
	scope := call.Scope()
	members := []expr.Member{
		field("exitCode", expr.Int(int64(e.exitCode))), field("success", expr.Bool(e.exitCode == 0)), field("timedOut", expr.Bool(e.timedOut)),
		field("durationMillis", expr.Int(e.took.Milliseconds())), field("outputTruncated", expr.Bool(e.stdout.truncated() || e.stderr.truncated())),
	}
	if n.includeOutput {
		members = append(members, field("stdout", expr.String(e.stdout.text(scope))), field("stderr", expr.String(e.stderr.text(scope))))
	}
	if n.includeInput {
		input, err := scope.Payload()
		if err != nil {
			input = expr.String(call.Input().Payload().String())
		}
		members = append(members, field("input", input))
	}
	if len(n.reports) > 0 {
		summary := reports.Read(call.Context(), cmp.Or(e.command.Dir, "."), n.reports, scope.Redact)
		for _, err := range summary.Unread {
			call.Log(slog.LevelWarn, "a report was not read: "+err.Error())
		}
		members = append(members, field("failures", expr.FromJSON(summary.FailuresJSON())), field("totalFailures", expr.Int(int64(summary.Total))))
	}
	return expr.Map(members...)
}
