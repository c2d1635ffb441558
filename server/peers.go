package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"

	"golang.org/x/time/rate"

	"github.com/ordo-bus/ordo/internal/cluster"
	"github.com/ordo-bus/ordo/internal/dial"
	"github.com/ordo-bus/ordo/internal/problem"
	"github.com/ordo-bus/ordo/internal/transport"
)

// activeNode is a standby's upstream.
type activeNode struct {
	node    *cluster.Node
	tls     *tls.Config
	host    *nodeHost
	warning rate.Sometimes
}

func (a *activeNode) Dial(ctx context.Context, hello dial.Hello) (*dial.Conn, error) {
	address, err := a.node.Active()
	if err != nil {
		return nil, err
	}
	hello.TLS = a.tls
	conn, _, err := dial.First(ctx, []string{address}, 0, hello)
	// The fault is the standby's, so its client should try elsewhere.
	if untrusted, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		err = problem.New(problem.Unavailable, "%w, by the standby's cluster.tls-ca", untrusted).In("%s", address)
	}
	if problem.Has(err, problem.Unavailable) && ctx.Err() == nil {
		a.warning.Do(func() {
			a.host.logger.Warn("cannot reach the active node", "address", address, "cause", problem.From(err, problem.Unavailable).Cause)
		})
	}
	return conn, err
}

func (a *activeNode) Head() (transport.Head, error) {
	head, _ := a.host.standby.served.Load().Relay.Head()
	return transport.Head{SequenceNumber: head.Sequence}, a.node.Current()
}

func (a *activeNode) Following() bool { return a.Address() != "" }

func (a *activeNode) Address() string {
	address, _ := a.node.Active() // without one it is empty
	return address
}

// Lag is in the cluster's own status.
func (*activeNode) Lag() uint64 { return 0 }

// peerTLS returns how to reach other nodes, which speak TLS if this one does.
func peerTLS(own *port, caFile string) (*tls.Config, error) {
	switch {
	case own.tls == nil && caFile != "":
		return nil, problem.New(problem.Usage, "this node does not speak TLS, so the others are taken not to").In("cluster.tls-ca").
			Fix("set tls.cert-file and tls.key-file on every node")
	case own.tls == nil:
		return nil, nil
	}
	config := &tls.Config{Certificates: own.tls.Certificates, RootCAs: own.tls.RootCAs}
	if caFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(caFile)
	if config.RootCAs = x509.NewCertPool(); err == nil && !config.RootCAs.AppendCertsFromPEM(pem) {
		err = errors.New("it holds no certificate")
	}
	if err != nil {
		return nil, problem.New(problem.Usage, "the file cannot be used: %w", err).In("cluster.tls-ca").Fix("name the authority's certificate, in PEM")
	}
	return config, nil
}
