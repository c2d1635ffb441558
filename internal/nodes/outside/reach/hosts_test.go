package reach_test

import (
	"cmp"
	"net/netip"
	"strings"
	"testing"

	"github.com/ordo-bus/ordo/internal/nodes/outside/reach"
)

// These checks are pure: nothing is resolved or dialed.
func TestWhichHostsPass(t *testing.T) {
	const guarded, unlisted, denied = "cloud-metadata", "not in plugins.allowed-hosts", "in plugins.denied-hosts"
	for _, c := range []struct{ allowed, denied, host, address, refusal string }{
		{"", "", "a.test", "192.0.2.1", ""},
		{"", "", "localhost", "127.0.0.1", ""},
		{"", "", "a.test", "169.254.169.254", guarded},
		{"", "", "a.test", "::ffff:169.254.1.1", guarded},
		{"", "", "a.test", "64:ff9b::a9fe:a9fe", guarded},
		{"", "", "a.test", "fe80::1%eth0", guarded},
		{"", "", "a.test", "fd00:ec2::254", guarded},
		{"", "", "a.test", "100.100.100.200", guarded},
		{"", "", "a.test", "168.63.129.16", guarded},
		{"", "", "Metadata.Google.Internal.", "192.0.2.1", guarded},
		{"*", "", "a.test", "169.254.169.254", guarded},
		{"0.0.0.0/0", "", "a.test", "169.254.169.254", guarded},
		{"a.test", "", "a.test", "169.254.169.254", guarded},
		{"*.internal", "", "metadata.google.internal", "169.254.169.254", guarded},
		{"metadata.google.internal", "", "metadata.google.internal", "169.254.169.254", ""},
		{"169.254.169.254", "", "169.254.169.254", "169.254.169.254", ""},
		{"169.254.169.254 *", "", "a.test", "169.254.169.253", guarded},
		{"*.a.test", "", "X.y.A.test.", "192.0.2.1", ""},
		{"*.a.test", "", "a.test", "192.0.2.1", unlisted},
		{"*.a.test", "", "nota.test", "192.0.2.1", unlisted},
		{"192.0.2.0/24", "", "a.test", "192.0.2.1", ""},
		{"192.0.2.0/24", "", "a.test", "198.51.100.1", unlisted},
		{"a.test", "a.test", "a.test", "192.0.2.1", denied},
		{"a.test", "127.0.0.0/8", "a.test", "0.0.0.0", denied},
		{"", "[::1]", "a.test", "::", denied},
	} {
		allowedHosts, err1 := reach.ParseHosts(strings.Fields(c.allowed)...)
		deniedHosts, err2 := reach.ParseHosts(strings.Fields(c.denied)...)
		limits := reach.Limits{AllowedHosts: allowedHosts, DeniedHosts: deniedHosts}
		err := cmp.Or(err1, err2, limits.CheckName(c.host), limits.CheckAddress(c.host, netip.MustParseAddr(c.address)))
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
