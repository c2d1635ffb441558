package database

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// mySQLModes gives the driver's name for each sslMode of MySQL's and MariaDB's own.
var mySQLModes = map[string]string{
	"DISABLED": "false", "DISABLE": "false", "PREFERRED": "preferred", "REQUIRED": "skip-verify", "TRUST": "skip-verify",
	"VERIFY_CA": "true", "VERIFY_IDENTITY": "true", "VERIFY-CA": "true", "VERIFY-FULL": "true",
}

func (p *place) mySQLMode() string {
	is := func(name, value string) bool { return strings.EqualFold(p.options.Get(name), value) }
	switch {
	case p.options.Has("sslMode"):
		return strings.ToUpper(p.options.Get("sslMode"))
	case is("useSSL", "false"):
		return "DISABLED"
	case is("verifyServerCertificate", "true"):
		return "VERIFY_IDENTITY"
	case is("useSSL", "true") || is("requireSSL", "true"):
		return "REQUIRED"
	}
	return "PREFERRED"
}

func connectMySQL(ctx context.Context, p *place, access Access, maxRows int) (session, error) {
	config := mysql.NewConfig()
	var socket net.Conn
	config.Net, config.Addr = "tcp", net.JoinHostPort(p.host, cmp.Or(p.port, "3306"))
	config.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		socket, err = access.DialHost(ctx, network, address)
		return socket, err
	}
	// Otherwise the server sends every row, and all must be read before the next statement.
	config.Params = map[string]string{"sql_select_limit": strconv.Itoa(maxRows + 1)}
	config.DBName, config.User, config.Passwd = p.name, p.user, p.password
	config.Logger = &mysql.NopLogger{}
	config.ClientFoundRows = true // as JDBC counts
	if config.TLSConfig = mySQLModes[p.mySQLMode()]; config.TLSConfig == "" {
		return nil, misuse("use DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", "url has an unknown sslMode")
	}
	if err := config.Apply(mysql.TinyInt1IsBool(true)); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	s, err := openStandard(ctx, connector)
	if err != nil {
		return nil, err
	}
	s.interrupt = func() { _ = socket.Close() } // the statement reports it
	s.countChanges = func(ctx context.Context) (changed int64, err error) {
		err = s.conn.QueryRowContext(ctx, "SELECT ROW_COUNT()").Scan(&changed)
		return max(0, changed), err
	}
	return s, nil
}
