package outside

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
)

// lookup returns the addresses of a host that may be dialed. Dialing these, and
// not the name, leaves no second answer from DNS to differ from the first.
func (p *Policy) lookup(ctx context.Context, host string) ([]string, error) {
	if err := p.CheckName(host); err != nil {
		return nil, err
	}
	addresses, err := p.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	var allowed []string
	var refusal error
	for _, address := range addresses {
		if err := p.CheckAddress(host, address); err != nil {
			refusal = err
		} else {
			allowed = append(allowed, address.Unmap().String())
		}
	}
	if len(allowed) == 0 {
		return nil, cmp.Or[error](refusal, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true})
	}
	return allowed, nil
}

func (p *Policy) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, nil
	}
	if p.Resolve != nil {
		return p.Resolve(ctx, host)
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

// dialChecked connects to an address that lookup gave.
func (p *Policy) dialChecked(ctx context.Context, network, address string) (net.Conn, error) {
	switch {
	case network != "tcp":
		return nil, problem.New(problem.Forbidden, "only TCP connections are made").Fix("name a host and a port")
	case p.Dial != nil:
		return p.Dial(ctx, network, address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// dial connects to the first of a host's allowed addresses that answers.
func (p *Policy) dial(ctx context.Context, network, hostAndPort string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostAndPort)
	if err != nil {
		return nil, err
	}
	addresses, err := p.lookup(ctx, host)
	if err != nil {
		return nil, err
	}
	for i := 0; ; i++ {
		last, patience := i == len(addresses)-1, 3*time.Second // a silent address must leave time for the next
		if last {
			patience = time.Minute
		}
		attempt, cancel := context.WithTimeout(ctx, patience)
		conn, err := p.dialChecked(attempt, network, net.JoinHostPort(addresses[i], port))
		if cancel(); err == nil || last || ctx.Err() != nil {
			return conn, err
		}
	}
}

// isRefusal reports whether the policy caused err. Trying again cannot help.
func isRefusal(err error) bool { return problem.Has(err, problem.Forbidden) }
