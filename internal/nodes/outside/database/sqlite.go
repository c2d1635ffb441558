package database

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"reflect"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// sqLiteName returns a URI built afresh, so that the URL can pass the driver only what is listed.
func sqLiteName(p *place, access Access) (string, error) {
	options := url.Values{"_busy_timeout": {"5000"}, "_defensive": {"1"}}
	for _, name := range sqLite.options {
		if value := p.options.Get(name); value != "" && name == "mode" {
			options.Set(name, value)
		} else if value != "" {
			options.Set("_"+name, value)
		}
	}
	name := strings.TrimPrefix(p.name, "file:")
	if name == "" || name == ":memory:" {
		return ":memory:?" + options.Encode(), nil
	}
	path, err := access.File(name)
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options.Encode()}
	return uri.String(), err
}

// sqLiteInterrupter returns what is good until the connection is closed. The driver exports no way to the handle.
func sqLiteInterrupter(conn *sql.Conn) (interrupt func(), _ error) {
	err := conn.Raw(func(driverConn any) error {
		field := reflect.ValueOf(driverConn).Elem().FieldByName("db")
		if field.Kind() != reflect.Uintptr {
			return errors.New("this version of SQLite's driver cannot be interrupted")
		}
		handle := uintptr(field.Uint())
		interrupt = func() { sqlite3.Xsqlite3_interrupt(nil, handle) } // one atomic store, which needs no thread state
		return nil
	})
	return interrupt, err
}

func openSQLite(ctx context.Context, p *place, access Access) (session, error) {
	name, err := sqLiteName(p, access)
	if err != nil {
		return nil, err
	}
	connector, err := sqlite.NewConnector(name)
	if err != nil {
		return nil, err
	}
	s, err := openStandard(ctx, connector)
	if err != nil {
		return nil, err
	}
	if _, err = sqlite.Limit(s.conn, sqlite3.SQLITE_LIMIT_LENGTH, MaxResultBytes); err == nil && access.Confined {
		_, err = sqlite.Limit(s.conn, sqlite3.SQLITE_LIMIT_ATTACHED, 0) // this stops VACUUM INTO too
	}
	if err == nil {
		s.interrupt, err = sqLiteInterrupter(s.conn)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	var lastTotal int64
	s.countChanges = func(ctx context.Context) (changed int64, err error) {
		before := lastTotal
		// After a statement such as CREATE, changes() still tells of an earlier one.
		if err = s.conn.QueryRowContext(ctx, "SELECT changes(), total_changes()").Scan(&changed, &lastTotal); lastTotal == before {
			changed = 0
		}
		return changed, err
	}
	return s, nil
}
