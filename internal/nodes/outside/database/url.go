package database

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/problem"
)

// dialect is one kind of database.
type dialect struct {
	prefixes []string
	options  []string // those of a URL that have an effect
	syntax
}

var (
	postgres = &dialect{
		[]string{"jdbc:postgresql:"},
		[]string{"user", "password", "ssl", "sslmode", "sslrootcert", "sslcert", "sslkey", "currentSchema", "ApplicationName", "options"},
		syntax{numbersMarks: true},
	}
	mySQL = &dialect{
		[]string{"jdbc:mysql:", "jdbc:mariadb:"},
		[]string{"user", "password", "useSSL", "requireSSL", "verifyServerCertificate", "sslMode"},
		syntax{backslashEscapes: true},
	}
	sqLite = &dialect{[]string{"jdbc:sqlite:"}, []string{"mode", "foreign_keys", "journal_mode", "synchronous"}, syntax{bracketQuotes: true}}
)

const urlMend = "write jdbc:postgresql://host/database, jdbc:mysql://host/database or jdbc:sqlite:file"

// place is a parsed URL.
type place struct {
	dialect        *dialect
	host, port     string
	name           string // of the database, or of SQLite's file
	user, password string
	options        url.Values
}

func dialectOf(text string) (d *dialect, rest string) {
	for _, d := range []*dialect{postgres, mySQL, sqLite} {
		for _, prefix := range d.prefixes {
			if rest, found := strings.CutPrefix(text, prefix); found {
				return d, rest
			}
		}
	}
	return nil, ""
}

// NamesFile reports whether a URL, or its start, is SQLite's.
func NamesFile(url string) bool {
	d, _ := dialectOf(url)
	return d == sqLite
}

func parseURL(text string) (*place, error) {
	d, rest := dialectOf(text)
	if d == nil {
		return nil, misuse(urlMend, "url names no database that is built in")
	}
	rest, query, _ := strings.Cut(rest, "?")
	options, err := url.ParseQuery(query)
	if err != nil {
		return nil, misuse("write name=value, with & between and % as %25", "the options in url cannot be read")
	}
	p := &place{dialect: d, host: "localhost", name: rest, options: options, user: options.Get("user"), password: options.Get("password")}
	if d == sqLite || !strings.HasPrefix(rest, "//") {
		return p, nil
	}
	u, err := url.Parse(rest)
	if err != nil || strings.Contains(u.Host, ",") {
		return nil, misuse(urlMend, "url does not name one host and port")
	}
	password, _ := u.User.Password()
	p.host, p.port, p.name = cmp.Or(u.Hostname(), p.host), u.Port(), strings.TrimPrefix(u.Path, "/")
	p.user, p.password = cmp.Or(p.user, u.User.Username()), cmp.Or(p.password, password)
	return p, nil
}

// CheckURL returns what is wrong with a URL, or else those of its options that have no effect.
func CheckURL(url string) (ignored []string, err error) {
	p, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.options)), func(name string) bool { return slices.Contains(p.dialect.options, name) }), nil
}

// CheckSQL says what is wrong with a statement's marks, if the start of a URL tells its dialect.
func CheckSQL(url, sql string, parameters int) (refusal *problem.Problem) {
	if d, _ := dialectOf(url); d != nil {
		_, refusal = d.prepare(sql, parameters)
	}
	return refusal
}

func (p *place) connect(ctx context.Context, target Target, access Access, maxRows int) (session, error) {
	p.user, p.password = cmp.Or(target.User, p.user), cmp.Or(target.Password, p.password)
	switch p.dialect {
	case postgres:
		return connectPostgres(ctx, p, access)
	case mySQL:
		return connectMySQL(ctx, p, access, maxRows)
	}
	return openSQLite(ctx, p, access)
}
