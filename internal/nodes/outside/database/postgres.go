package database

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"math"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/ordo-bus/ordo/internal/expr"
)

// postgresSession has values travel as text, which is how they keep every digit.
type postgresSession struct {
	conn  *pgconn.PgConn
	types *pgtype.Map
}

func connectPostgres(ctx context.Context, p *place, access Access) (session, error) {
	// The operator's own .pgpass and client certificate must not answer for a workflow.
	options := url.Values{"passfile": {os.DevNull}, "sslcertmode": {"disable"}, "sslmode": {"prefer"}}
	if p.options.Has("ssl") && p.options.Get("ssl") != "false" {
		options.Set("sslmode", "verify-full")
	}
	options.Set("sslmode", cmp.Or(p.options.Get("sslmode"), options.Get("sslmode")))
	for _, name := range []string{"sslrootcert", "sslcert", "sslkey"} {
		if p.options.Has(name) {
			path, err := access.File(p.options.Get(name))
			if err != nil {
				return nil, err
			}
			options.Set(name, path)
		}
	}
	if options.Has("sslcert") {
		options.Del("sslcertmode")
	}
	address := url.URL{Scheme: "postgres", Host: net.JoinHostPort(p.host, cmp.Or(p.port, "5432")), RawQuery: strings.ReplaceAll(options.Encode(), "+", "%20")}
	config, err := pgconn.ParseConfig(address.String())
	if err != nil {
		return nil, misuse("check its port and ssl options", "url cannot be used: %w", cmp.Or(errors.Unwrap(err), err))
	}
	config.Database, config.User, config.Password = p.name, cmp.Or(p.user, config.User), p.password
	config.LookupFunc, config.DialFunc, config.MaxProtocolMessageBodyLen = access.Lookup, access.DialAddress, MaxResultBytes
	config.RuntimeParams = map[string]string{"application_name": "ordo", "client_encoding": "UTF8", "DateStyle": "ISO", "TimeZone": "UTC"}
	for option, parameter := range map[string]string{"currentSchema": "search_path", "ApplicationName": "application_name", "options": "options"} {
		if p.options.Has(option) {
			config.RuntimeParams[parameter] = p.options.Get(option)
		}
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if wrapper, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		// It names the user, and repeats the cause for each way that was tried.
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
			return nil, refusal
		}
		err = wrapper.Unwrap()
		if joined, ok := errors.AsType[joinedErrors](err); ok {
			err = joined.Unwrap()[len(joined.Unwrap())-1]
		}
	}
	if err != nil {
		return nil, err
	}
	return &postgresSession{conn, pgtype.NewMap()}, nil
}

type joinedErrors interface {
	error
	Unwrap() []error
}

func (s *postgresSession) ping(ctx context.Context) error { return s.conn.Ping(ctx) }

const partingTime = 2 * time.Second

func (s *postgresSession) close() {
	ctx, cancel := context.WithTimeout(context.Background(), partingTime)
	defer cancel()
	_ = s.conn.Close(ctx) // the socket is closed whatever happens
}

// run speaks the protocol itself, since only there can the server be told to stop at a number of rows.
func (s *postgresSession) run(ctx context.Context, sql string, parameters []expr.Value, result *Result) error {
	parse, bind := &pgproto3.Parse{Query: sql}, &pgproto3.Bind{}
	for _, v := range parameters {
		oid, text := postgresParameter(v)
		parse.ParameterOIDs, bind.Parameters = append(parse.ParameterOIDs, oid), append(bind.Parameters, text)
	}
	out := s.conn.Frontend()
	out.SendParse(parse)
	out.SendBind(bind)
	out.SendDescribe(&pgproto3.Describe{ObjectType: 'P'})
	out.SendExecute(&pgproto3.Execute{MaxRows: uint32(result.maxRows) + 1})
	out.SendSync(&pgproto3.Sync{})
	disarm := context.AfterFunc(ctx, func() { _ = s.conn.Conn().SetWriteDeadline(time.Now()) })
	err := out.Flush()
	if disarm(); err == nil {
		err = s.receive(ctx, result)
	}
	if err != nil && ctx.Err() != nil {
		// The server would otherwise work on, and might commit.
		parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingTime)
		defer cancel()
		_ = s.conn.CancelRequest(parting)
	}
	return err
}

func (s *postgresSession) receive(ctx context.Context, result *Result) error {
	var oids []uint32
	for {
		received, err := s.conn.ReceiveMessage(ctx)
		switch m := received.(type) {
		case *pgproto3.RowDescription:
			var names []string
			for _, column := range m.Fields {
				names, oids = append(names, string(column.Name)), append(oids, column.DataTypeOID)
			}
			result.setColumns(names)
		case *pgproto3.DataRow:
			err = result.addRow(func(dst []byte, column int) []byte { return s.appendCell(dst, oids[column], m.Values[column]) })
		case *pgproto3.CommandComplete:
			result.updated = pgconn.NewCommandTag(string(m.CommandTag)).RowsAffected()
		case *pgproto3.ErrorResponse:
			return pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyInResponse, *pgproto3.CopyOutResponse:
			return misuse("use INSERT or SELECT", "COPY to or from the client is not supported")
		case *pgproto3.ReadyForQuery:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// postgresParameter types a value as a literal would be: text and JSON take the type of their place.
func postgresParameter(v expr.Value) (oid uint32, text []byte) {
	switch n, fits := v.Int(); {
	case v.IsNull():
		return 0, nil
	case v.Kind() == expr.KindString:
		return 0, v.AppendText([]byte{})
	case v.Kind() == expr.KindBool:
		oid = pgtype.BoolOID
	case fits && n >= math.MinInt32 && n <= math.MaxInt32:
		oid = pgtype.Int4OID
	case fits:
		oid = pgtype.Int8OID
	case v.Kind() == expr.KindInt || v.Kind() == expr.KindFloat:
		oid = pgtype.NumericOID
	}
	return oid, v.AppendJSON(nil)
}

func (s *postgresSession) appendCell(dst []byte, oid uint32, text []byte) []byte {
	if text == nil {
		return append(dst, "null"...)
	}
	switch oid {
	case pgtype.BoolOID:
		return strconv.AppendBool(dst, string(text) == "t")
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.Float4OID, pgtype.Float8OID, pgtype.NumericOID, pgtype.JSONOID, pgtype.JSONBOID:
		return appendJSON(dst, text)
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		return appendTimestamp(dst, string(text))
	case pgtype.ByteaOID:
		if data, err := hex.AppendDecode(nil, bytes.TrimPrefix(text, []byte(`\x`))); err == nil {
			return appendBinary(dst, data)
		}
	}
	if list, ok := s.appendArray(dst, oid, text); ok {
		return list
	}
	return expr.AppendJSONString(dst, string(text))
}

// appendArray appends an array of one dimension and of a built-in type.
func (s *postgresSession) appendArray(dst []byte, oid uint32, text []byte) ([]byte, bool) {
	t, known := s.types.TypeForOID(oid)
	if !known {
		return nil, false
	}
	var items pgtype.Array[pgtype.Text]
	codec, isArray := t.Codec.(*pgtype.ArrayCodec)
	if !isArray || s.types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, text, &items) != nil || len(items.Dims) > 1 || oid == pgtype.BoxArrayOID {
		return nil, false
	}
	dst = append(dst, '[')
	for i, item := range items.Elements {
		if i > 0 {
			dst = append(dst, ',')
		}
		var cell []byte
		if item.Valid {
			cell = []byte(item.String)
		}
		dst = s.appendCell(dst, codec.ElementType.OID, cell)
	}
	return append(dst, ']'), true
}
