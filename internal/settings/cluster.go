package settings

import (
	"net"
	"regexp"
	"strconv"
	"time"

	"github.com/ordo-bus/ordo/internal/problem"
)

var clusterKeys = []Key{
	{"cluster.advertise", "", "", "The HOST:PORT at which other nodes reach this one. Empty is where it listens, with the machine's name for 0.0.0.0.", setAdvertise},
	{"cluster.name", "", "ordo", "The name of the bus's stream in NATS. Buses that share a NATS account need one each.", setClusterName},
	{"cluster.takeover-after", "", "1s", "How long the active node may be silent before a standby takes over, from 100ms to 1m.", setTakeoverAfter},
	{"cluster.tls-ca", "", "", "A PEM file with the authorities of the other nodes' certificates. Empty is the system's.",
		text(func(s *Settings) *string { return &s.Cluster.CAFile })},
	{"nats.credentials-file", "", "", "A NATS .creds file, with a user's JWT and seed.",
		text(func(s *Settings) *string { return &s.Cluster.Credentials.CredentialsFile })},
	{"nats.nkey-file", "", "", "A file with a NATS user's NKey seed.",
		text(func(s *Settings) *string { return &s.Cluster.Credentials.NKeyFile })},
	{"nats.password", "", "", "The password of nats.user.",
		text(func(s *Settings) *string { return &s.Cluster.Credentials.Password })},
	{"nats.replicas", "", "3", "How many NATS servers keep the journal: 3, 5, or 1 for a trial that survives no loss.", setReplicas},
	{"nats.tls-ca", "", "", "A PEM file with the authorities of the NATS servers' certificates. With it Ordo speaks only TLS to them.",
		text(func(s *Settings) *string { return &s.Cluster.Credentials.CAFile })},
	{"nats.tls-cert-file", "", "", "A PEM file with the certificate that Ordo shows to NATS.",
		text(func(s *Settings) *string { return &s.Cluster.Credentials.CertFile })},
	{"nats.tls-key-file", "", "", "A PEM file with that certificate's private key.",
		text(func(s *Settings) *string { return &s.Cluster.Credentials.KeyFile })},
	{"nats.token", "", "", "A token for NATS.",
		text(func(s *Settings) *string { return &s.Cluster.Credentials.Token })},
	{"nats.user", "", "", "A user's name for NATS.",
		text(func(s *Settings) *string { return &s.Cluster.Credentials.User })},
}

func setAdvertise(s *Settings, text string) error {
	const longest = 255
	host, port, err := net.SplitHostPort(text)
	number, _ := strconv.ParseUint(port, 10, 16)
	if text != "" && (err != nil || host == "" || number == 0 || len(text) > longest || net.ParseIP(host).IsUnspecified()) {
		return problem.New(problem.Usage, "%.100q is not an address that another node can reach", text).Fix("write HOST:PORT, such as ordo-1.internal:9858")
	}
	s.Cluster.Advertise = text
	return nil
}

var clusterName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

func setClusterName(s *Settings, text string) error {
	if s.Cluster.Name = text; !clusterName.MatchString(text) {
		return problem.New(problem.Usage, "%.100q is not a name for a stream", text).Fix("use up to 64 letters, digits, - and _")
	}
	return nil
}

func setTakeoverAfter(s *Settings, text string) error {
	if err := duration(func(s *Settings) *time.Duration { return &s.Cluster.Lease })(s, text); err != nil {
		return err
	}
	if s.Cluster.Lease < 100*time.Millisecond || s.Cluster.Lease > time.Minute {
		return problem.New(problem.Usage, "%s is out of range", text).Fix("use 100ms to 1m")
	}
	return nil
}

func setReplicas(s *Settings, text string) error {
	if text != "1" && text != "3" && text != "5" {
		return problem.New(problem.Usage, "%.40q is not a number of replicas", text).Fix("use 3, 5 or 1")
	}
	s.Cluster.Replicas = int(text[0] - '0')
	return nil
}
