package outside_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/node"
)

// store runs statements on one database. $TABLE in them stands for a table of the test's own.
type store struct {
	t     *testing.T
	table string
	// What differs between databases.
	exactType, slowQuery     string
	jsonIsText, hasReturning bool
}

func newStore(t *testing.T, url string) store {
	t.Setenv("ORDO_SECRET_DATABASE", url)
	return store{t: t, table: "t_" + strings.ToLower(rand.Text())}
}

func (s store) config(sql, more string) string {
	return fmt.Sprintf("url: decrypted:database\nsql: %q\n%s", strings.ReplaceAll(sql, "$TABLE", s.table), more)
}

func (s store) run(sql, more string, payloads ...string) *trial {
	s.t.Helper()
	if payloads == nil {
		payloads = []string{`{}`}
	}
	return try(s.t, open, "SQL_QUERY", s.config(sql, more), payloads...)
}

func (s store) behavesAsAnyDatabase() {
	s.run("CREATE TABLE $TABLE (id BIGINT PRIMARY KEY, name TEXT, amount "+s.exactType+", doc JSON, paid BOOLEAN, day DATE)", "").want("", `default {"updated":0}`)
	defer s.run("DROP TABLE $TABLE", "")

	const amount, name = "123456789012345678901234567890.0123456789", `"x'); DROP TABLE t; -- é?"`
	s.run("INSERT INTO $TABLE VALUES (?, ?, ?, ?, ?, ?) -- why?", "params: [id, name, amount, doc, paid, '${payload.on.day}']",
		`{"id":9007199254740993,"name":`+name+`,"amount":`+amount+`,"doc":{"a":[9007199254740993]},"paid":true,"on":{"day":"2030-01-02"}}`,
		`{"id":2,"doc":[1]}`, `{"id":3}`).want("", `default {"updated":1}`, `default {"updated":1}`, `default {"updated":1}`)
	shown, object, list := amount, `{"a":[9007199254740993]}`, `[1]`
	if s.exactType == "TEXT" {
		shown = strconv.Quote(amount)
	}
	if s.jsonIsText {
		object, list = strconv.Quote(object), strconv.Quote(list)
	}
	s.run("SELECT id AS ID, name, amount, doc, paid, day, id FROM $TABLE WHERE id = ? AND '?' = '?';", "params: [id]", `{"id":9007199254740993}`, `{"id":2}`, `{}`).want("",
		`default {"rows":[{"id":9007199254740993,"name":`+name+`,"amount":`+shown+`,"doc":`+object+`,"paid":true,"day":"2030-01-02","id_2":9007199254740993}],"count":1}`,
		`default {"rows":[{"id":2,"name":null,"amount":null,"doc":`+list+`,"paid":null,"day":null,"id_2":2}],"count":1}`,
		`default {"rows":[],"count":0}`)
	s.run("SELECT id FROM $TABLE ORDER BY id", "maxRows: 2").want("", `default {"rows":[{"id":2},{"id":3}],"count":2,"truncated":true}`)
	s.run("SELECT id FROM $TABLE", "maxRows: 3\ninto: r\nconcurrency: 2", `{"k":1}`, `{"k":2}`).want("k r.count r.truncated", "default 1 3 null", "default 2 3 null")
	s.run("UPDATE $TABLE SET name = 'n' WHERE id < ?", "params: [id]", `{"id":3.5}`, `{"id":3.5}`, `{"id":0}`).want("updated", "default 2", "default 2", "default 0")
	s.run("INSERT INTO $TABLE (id) VALUES (?)", "params: [id]\nfailureMode: CONTINUE", `{"id":2}`, `{"id":4}`).want("", `error {"id":2}`, `default {"updated":1}`)

	// Leaving rows out does not leave work undone.
	if s.hasReturning {
		s.run("DELETE FROM $TABLE RETURNING 1 AS one", "maxRows: 1").want("count", "default 1")
		s.run("SELECT count(*) AS n FROM $TABLE", "").want("rows", `default [{"n":0}]`)
	}
	s.run(s.slowQuery, "timeoutSeconds: 0.2").wantFailure(node.SQL, "timed out")
}

func TestSQLite(t *testing.T) {
	s := newStore(t, "jdbc:sqlite:"+filepath.Join(t.TempDir(), "a b#%.db")+"?journal_mode=WAL&synchronous=OFF")
	s.exactType, s.hasReturning = "TEXT", true
	s.slowQuery = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
	s.behavesAsAnyDatabase()
	s.run("SELECT ? > 100 AS more, 2.0 AS whole, x'00ff' AS bytes, ?1 * 2 AS twice", "params: [n]", `{"n":99.50}`).
		want("rows", `default [{"more":0,"whole":2.0,"bytes":"AP8=","twice":199.0}]`)
	if !testing.Short() { // 64 MiB of rows are slow under the race detector
		s.run("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT zeroblob(20000000) FROM n", "").wantFailure(node.SQL, "select less")
	}
	s.run("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i = 1", "timeoutSeconds: 0.1").wantFailure(node.SQL, "timed out")
	s.run("SELECT ?; SELECT 2", "params: [n]").wantFailure(node.IllegalArgument, "more than one statement")
	try(t, open, "SQL_QUERY", "url: jdbc:sqlite:${payload}.db\nsql: SELECT 1", `"a?mode=rwc"`).wantFailure(node.IllegalArgument, "cannot go there")
}

func serverURL(t *testing.T, variable, how string, needed bool) string {
	url := os.Getenv(variable)
	if url == "" && needed {
		t.Fatalf("%s is not set; %s", variable, how)
	} else if url == "" {
		t.Skipf("%s is not set; %s", variable, how)
	}
	return url
}

func TestPostgreSQL(t *testing.T) {
	s := newStore(t, serverURL(t, "ORDOTEST_POSTGRES_URL", "source .ci/postgres", os.Getenv("CI") == "true"))
	s.exactType, s.slowQuery, s.hasReturning = "NUMERIC", "SELECT pg_sleep(60)", true
	s.behavesAsAnyDatabase()
	s.run(`SELECT ? AS n, ? AS s, ?::jsonb ?? 'k' AS has, $q$?$q$ || E'\'?' AS quoted, 'NaN'::float8 AS nan, '\x00ff'::bytea AS bytes,
		'2030-01-02 03:04:05.5+01'::timestamptz AS at, ARRAY[1, NULL] AS l, ARRAY['a,b', ''] AS texts, '{}'::int[] AS none /* /* ? */ ? */`,
		"params: [n, s, m]", `{"n":1.10,"s":"","m":{"k":1}}`).
		want("rows", `default [{"n":1.10,"s":"","has":true,"quoted":"?'?","nan":"NaN","bytes":"AP8=","at":"2030-01-02T02:04:05.5Z","l":[1,null],"texts":["a,b",""],"none":[]}]`)
	s.run("SELECT generate_series(1, 9000000000) AS n", "maxRows: 1").want("rows", `default [{"n":1}]`)
	s.run("SELECT 1", "password: decrypted:key").wantFailure(node.SQL, "password authentication failed")

	// A node connects anew after it has lost its connection.
	s.run("SELECT CASE WHEN ? THEN pg_terminate_backend(pg_backend_pid()) END AS x", "params: [die]\nfailureMode: CONTINUE", `{"die":true}`, `{"die":false}`).
		want("count", "error null", "default 1")
}

func TestMySQL(t *testing.T) {
	s := newStore(t, serverURL(t, "ORDOTEST_MYSQL_URL", "give it a JDBC URL of a throwaway MySQL or MariaDB", false))
	s.exactType, s.slowQuery = "DECIMAL(40,10)", "SELECT SLEEP(5)"
	s.jsonIsText = strings.Contains(fmt.Sprint(s.run("SELECT version()", "").Payloads()), "MariaDB")
	s.behavesAsAnyDatabase()
	s.run(`SELECT CAST(18446744073709551615 AS UNSIGNED) AS big, x'00ff' AS bytes, 'a\'?' AS s, CAST(? AS DATETIME(1)) AS at # ?`, "params: [at]", `{"at":"2030-01-02 03:04:05.5"}`).
		want("rows", `default [{"big":18446744073709551615,"bytes":"AP8=","s":"a'?","at":"2030-01-02T03:04:05.5"}]`)
	s.run("SELECT 1", "password: decrypted:key").wantFailure(node.SQL, "Access denied")

	// Rows past maxRows are not sent, or if a LIMIT asks for them, are not waited for past the time-out.
	const vast = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) SELECT 1 AS one FROM n a, n b, n c, n d"
	s.run(vast, "maxRows: 1").want("", `default {"rows":[{"one":1}],"count":1,"truncated":true}`)
	s.run(vast+" LIMIT 60000000000", "maxRows: 1\ntimeoutSeconds: 0.2").wantFailure(node.SQL, "timed out")
}
