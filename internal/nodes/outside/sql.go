package outside

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/ordo-bus/ordo/internal/document"
	"github.com/ordo-bus/ordo/internal/expr"
	"github.com/ordo-bus/ordo/internal/node"
	"github.com/ordo-bus/ordo/internal/nodes/outside/database"
	"github.com/ordo-bus/ordo/internal/problem"
)

type sqlNode struct {
	url, username, password *expr.Template
	sql                     string
	params                  []*expr.Template // one with no placeholder names a field
	maxRows, concurrency    int
	timeout                 timeLimit
	failureMode             failureMode
	into                    destination

	pool *database.Pool
}

func sqlQuery(p *Policy) *node.Type {
	return node.Define("SQL_QUERY", node.Processor,
		"Runs one SQL statement for each message, on PostgreSQL, MySQL or SQLite.",
		func(n *sqlNode, f *node.Fields) {
			f.Template(&n.url, "url", "jdbc:postgresql://host/database, jdbc:mysql://host/database or jdbc:sqlite:file.").Required()
			f.Template(&n.username, "username", "Who connects.")
			f.Template(&n.password, "password", "A secret, as decrypted:name.")
			f.String(&n.sql, "sql", "The statement, with a ? for each parameter.").Required()
			f.Each("params", "For each ?, a field of the payload or a placeholder. Absent is NULL; a list or map is JSON.", n.readParam)
			f.Int(&n.maxRows, "maxRows", "Rows past this are left out.").Min(1).Max(10_000_000).Default(1000)
			n.timeout.declare(f, "timeoutSeconds", "Seconds to connect and run the statement.", 30)
			n.failureMode.declare(f, "Whether a failure fails the message or sends it to the port error.")
			f.Int(&n.concurrency, "concurrency", "Statements under way at once, each with a connection. Outputs keep their order.").Min(1).Max(64).Default(1)
			n.into.declare(f)
		},
		func(n *sqlNode, s *node.Setup) node.Plan { return n.plan(p, s) },
		node.Restricted(),
		node.Example("Add a query's rows to the payload",
			"url: 'jdbc:sqlite::memory:'\nsql: SELECT sum(value) AS total FROM json_each(?)\nparams: [amounts]\ninto: found",
			`{"amounts":[2,3]}`, `default {"amounts":[2,3],"found":{"rows":[{"total":5}],"count":1}}`),
	)
}

func (n *sqlNode) readParam(v *document.Value, what string, s *node.Setup) {
	t := s.Template(v, what)
	if t != nil && t.UsesSecret() {
		s.RefuseAt(v.At, "remove it", "a secret may not be a parameter, since rows could show it")
	}
	n.params = append(n.params, t)
}

func (n *sqlNode) plan(p *Policy, s *node.Setup) node.Plan {
	if n.url.IsConstant() {
		if ignored, err := database.CheckURL(n.url.String()); err != nil {
			refusal := problem.From(err, problem.Usage)
			s.Refuse("url", refusal.Mend, "%s", refusal.Cause)
		} else if len(ignored) > 0 {
			s.Report.Warn(s.Config.Get("url").At, "remove them", "node %q: these options in url have no effect: %.200s", s.NodeID, strings.Join(ignored, ", "))
		}
	}
	if refusal := database.CheckSQL(n.url.String(), n.sql, len(n.params)); refusal != nil {
		s.Refuse("sql", refusal.Mend, "%s", refusal.Cause)
	}
	if written := placeholderPattern.FindString(n.sql); written != "" {
		s.Report.Warn(s.Config.Get("sql").At, "write ? in its place, and name it in params", "node %q: %.80s in sql is not resolved", s.NodeID, written)
	}
	n.pool = database.NewPool(database.Access{
		Lookup: p.lookup, DialAddress: p.dialChecked, DialHost: p.dial, File: p.confine, Confined: p.FileRoot != "",
	}, n.concurrency, n.maxRows)
	return n.failureMode.divert(node.Plan{
		Handle: n.handle, Close: n.pool.Close, Blocks: true, Concurrency: n.concurrency, IdleTimeout: n.timeout.idle(),
	}, s.NodeID)
}

func (n *sqlNode) handle(call node.Call) error {
	target, targetErr := n.target(call.Scope())
	parameters, parametersErr := n.parameters(call.Scope())
	if err := cmp.Or(n.into.check(call), targetErr, parametersErr); err != nil {
		return err
	}
	ctx, limit, stop, err := n.timeout.start(call)
	if err != nil {
		return err
	}
	defer stop()
	result, err := n.pool.Run(ctx, target, database.Query{SQL: n.sql, Parameters: parameters})
	switch {
	case err == nil:
	case isRefusal(err) || problem.Has(err, problem.Usage):
		return node.IllegalArgument.Errorf("%w", problem.From(err, problem.Usage))
	case node.ClassOf(err) == node.IllegalArgument:
		return err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return node.SQL.Errorf("the statement timed out: %w", node.Timeout.Errorf("it took more than %s; raise timeoutSeconds if it needs longer", limit))
	default:
		return node.SQL.Errorf("%w", err)
	}
	m, err := n.into.place(call, result.Value())
	if err == nil {
		call.Emit(node.DefaultPort, m)
	}
	return err
}

func (n *sqlNode) target(scope *expr.Scope) (database.Target, error) {
	escape := inURL
	if database.NamesFile(n.url.String()) {
		escape = inSQLiteURL
	}
	url, urlErr := fill(n.url, scope, escape)
	user, _, userErr := resolve(n.username, scope)
	password, _, passwordErr := resolve(n.password, scope)
	return database.Target{URL: url, User: user, Password: password}, cmp.Or(urlErr, userErr, passwordErr)
}

func inSQLiteURL(at slot, value string) (escaped, rule string) {
	switch {
	case strings.Contains(at.before, "?"):
		return percentEncode(value), ""
	case strings.ContainsAny(value, "?:"):
		return "", "a database's file name may not hold ? or :"
	}
	at.before = at.before[strings.LastIndexByte(at.before, ':')+1:]
	return inName(at, value)
}

func (n *sqlNode) parameters(scope *expr.Scope) ([]expr.Value, error) {
	values, budget := make([]expr.Value, len(n.params)), node.Budget(0)
	for i, param := range n.params {
		var err error
		if param.IsConstant() {
			values[i], err = scope.Payload()
			values[i], _ = values[i].Field(param.String())
		} else {
			values[i], _, err = param.Eval(scope)
		}
		if err = cmp.Or(err, budget.Spend(values[i].Size(), "the parameters")); err != nil {
			return nil, err
		}
	}
	return values, nil
}
