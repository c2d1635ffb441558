package natsjournal

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ordo-bus/ordo/internal/problem"
)

// Credentials say who Ordo is to NATS, and whom it trusts. All are optional.
type Credentials struct {
	CredentialsFile, NKeyFile string
	User, Password, Token     string
	CAFile, CertFile, KeyFile string
}

// ParseURL splits nats://a,b,c into one URL for each server. One with no scheme
// or user has those of the one before. No error repeats a password.
func ParseURL(text string) (servers []*url.URL, _ error) {
	const mend = "write it as nats://HOST:PORT,HOST:PORT,HOST:PORT, or with tls://"
	before := &url.URL{}
	for address := range strings.SplitSeq(text, ",") {
		address = strings.TrimSpace(address)
		bare := !strings.Contains(address, "://")
		if bare {
			address = before.Scheme + "://" + address
		}
		u, err := url.Parse(address)
		if err != nil || u.Scheme != "nats" && u.Scheme != "tls" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
			return nil, problem.New(problem.Usage, "address %d is not a NATS server's", len(servers)+1).In("--journal").Fix(mend)
		}
		if bare && u.User != nil { // more likely the rest of a password, whose start would be dialled and shown as a host
			return nil, problem.New(problem.Usage, "address %d has a user but no scheme", len(servers)+1).In("--journal").
				Fix("write a comma in a password as %%2C, or start the address with nats://")
		}
		if u.Path = ""; bare {
			u.User = before.User
		}
		servers, before = append(servers, u), u
	}
	return servers, nil
}

// joined escapes the commas in a password, since the library splits at every one.
func joined(servers []*url.URL) string {
	urls := make([]string, len(servers))
	for i, u := range servers {
		urls[i] = strings.ReplaceAll(u.String(), ",", "%2C")
	}
	return strings.Join(urls, ",")
}

// Redact returns a journal's URL without its users, passwords and tokens.
func Redact(text string) string {
	servers, err := ParseURL(text)
	if err != nil {
		return "--journal"
	}
	hosts := make([]string, len(servers))
	for i, u := range servers {
		hosts[i] = u.Host
	}
	return servers[0].Scheme + "://" + strings.Join(hosts, ",")
}

func (c Credentials) options() (all []nats.Option, _ error) {
	// Each is tried at once, since the library reads most files only when it connects.
	add := func(place string, option nats.Option) error {
		all = append(all, option)
		var trial nats.Options
		err := option(&trial)
		if err == nil && trial.UserJWT != nil {
			_, err = trial.SignatureCB(nil)
		}
		if err != nil {
			return problem.New(problem.Usage, "the file cannot be used: %w", err).In("%s", place).Fix("check its name and what it holds")
		}
		return nil
	}
	var faults []error
	if c.CredentialsFile != "" {
		faults = append(faults, add("nats.credentials-file", nats.UserCredentials(c.CredentialsFile)))
	}
	if c.NKeyFile != "" {
		option, err := nats.NkeyOptionFromSeed(c.NKeyFile)
		if err != nil {
			option = func(*nats.Options) error { return err }
		}
		faults = append(faults, add("nats.nkey-file", option))
	}
	if c.CAFile != "" {
		faults = append(faults, add("nats.tls-ca", nats.RootCAs(c.CAFile)))
	}
	if c.CertFile != "" || c.KeyFile != "" {
		faults = append(faults, add("nats.tls-cert-file and nats.tls-key-file", nats.ClientCert(c.CertFile, c.KeyFile)))
	}
	if c.User != "" {
		all = append(all, nats.UserInfo(c.User, c.Password))
	}
	if c.Token != "" {
		all = append(all, nats.Token(c.Token))
	}
	if c.CredentialsFile != "" && c.NKeyFile != "" {
		return nil, problem.New(problem.Usage, "nats.credentials-file and nats.nkey-file are both set").Fix("give only one")
	}
	return all, errors.Join(faults...)
}

// connect returns a connection that mends itself for ever.
func (o *Options) connect(ctx context.Context, more ...nats.Option) (*nats.Conn, error) {
	servers, err := ParseURL(o.URL)
	if err != nil {
		return nil, err
	}
	options, err := o.Credentials.options()
	if err != nil {
		return nil, err
	}
	const pingsPerLease = 4
	conn, err := connectUntil(ctx, joined(servers), append(append(options,
		nats.Name("ordo "+o.Name), nats.IgnoreDiscoveredServers(), nats.SetCustomDialer(dialer{o.Lease}), nats.Timeout(o.Lease),
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectWait(o.Lease/10), nats.ReconnectJitter(o.Lease/10, o.Lease/10),
		nats.ReconnectBufSize(-1), // the writer knows better what to send again
		nats.PingInterval(o.Lease/pingsPerLease), nats.MaxPingsOutstanding(pingsPerLease), nats.FlusherTimeout(o.Lease),
	), more...))
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, explainConnecting(err).In("%s", Redact(o.URL))
	}
	return conn, nil
}

// connectUntil gives up with ctx. The library waits out each silent address, which must not hold up a handover.
func connectUntil(ctx context.Context, urls string, options []nats.Option) (conn *nats.Conn, _ error) {
	done := make(chan error)
	var made *nats.Conn
	go func() {
		var err error
		made, err = nats.Connect(urls, options...)
		select {
		case done <- err:
		case <-ctx.Done():
			made.Close()
		}
	}()
	select {
	case err := <-done:
		return made, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func explainConnecting(err error) *problem.Problem {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	text := strings.ToLower(err.Error())
	switch {
	case untrusted:
		return problem.New(problem.Forbidden, "the NATS server's certificate is not trusted (%w)", err).Fix("use a name that it holds, and give its authority as nats.tls-ca")
	case errors.Is(err, nats.ErrSecureConnWanted):
		return problem.New(problem.Usage, "the NATS server does not speak TLS").Fix("give it a certificate, or connect with nats:// and no nats.tls- settings")
	case strings.Contains(text, "remote error: tls"):
		return problem.New(problem.Forbidden, "NATS refuses the connection (%w)", err).Fix("check nats.tls-cert-file and nats.tls-key-file")
	case strings.Contains(text, "authorization") || strings.Contains(text, "authentication") || errors.Is(err, nats.ErrNkeysNotSupported):
		return problem.New(problem.Forbidden, "NATS refuses the credentials (%w)", err).
			Fix("check nats.credentials-file, nats.nkey-file, nats.user and nats.password, or nats.token")
	}
	return problem.New(problem.Unavailable, "no NATS server answers (%w)", err).Fix("start them, or check the addresses")
}

type dialer struct{ timeout time.Duration }

func (d dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: d.timeout}).DialContext(context.Background(), network, address)
	if err != nil {
		return nil, err
	}
	return brittleConn{conn}, nil
}

// brittleConn closes at its first failed write. The library would write on after
// a timeout, and the server would take what follows for the rest of a slot.
type brittleConn struct{ net.Conn }

func (c brittleConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		_ = c.Close() // the write's error says more
	}
	return n, err
}
