package reach

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/problem"
)

// Hosts is a list of names, *.suffix patterns, addresses and address ranges.
type Hosts struct {
	names  []string
	ranges []netip.Prefix
}

var namePattern = regexp.MustCompile(`^(\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*)$`)

// ParseHosts reads a list of hosts.
func ParseHosts(entries ...string) (Hosts, error) {
	var h Hosts
	for _, entry := range entries {
		if prefix, err := netip.ParsePrefix(entry); err == nil && !prefix.Addr().Is4In6() {
			h.ranges = append(h.ranges, prefix.Masked())
		} else if address, err := netip.ParseAddr(strings.Trim(entry, "[]")); err == nil {
			address = plain(address)
			h.ranges = append(h.ranges, netip.PrefixFrom(address, address.BitLen()))
		} else if name := plainName(entry); namePattern.MatchString(name) {
			h.names = append(h.names, name)
		} else {
			return Hosts{}, problem.New(problem.Usage, "%.100q is not a host", entry).
				Fix("write it as api.example.com, *.example.com, 10.1.2.3 or 10.0.0.0/8, with no scheme or port")
		}
	}
	return h, nil
}

func (h Hosts) isEmpty() bool { return len(h.names)+len(h.ranges) == 0 }

func (h Hosts) hasName(name string) bool {
	return slices.ContainsFunc(h.names, func(entry string) bool {
		suffix, wild := strings.CutPrefix(entry, Any)
		return entry == name || wild && strings.HasSuffix(name, suffix)
	})
}

func (h Hosts) hasAddress(address netip.Addr) bool {
	return slices.ContainsFunc(h.ranges, func(r netip.Prefix) bool { return r.Contains(address) })
}

// Whoever can ask these for a page can often get the machine's cloud credentials.
var (
	guardedNames  = []string{"metadata", "metadata.google.internal", "metadata.goog", "instance-data", "instance-data.ec2.internal"}
	guardedRanges = []netip.Prefix{
		netip.MustParsePrefix("169.254.0.0/16"),     // link-local, with most clouds' metadata
		netip.MustParsePrefix("fe80::/10"),          // link-local
		netip.MustParsePrefix("fd00:ec2::/32"),      // AWS
		netip.MustParsePrefix("fd20:ce::254/128"),   // Google
		netip.MustParsePrefix("168.63.129.16/32"),   // Azure
		netip.MustParsePrefix("100.100.100.200/32"), // Alibaba
		netip.MustParsePrefix("192.0.0.192/32"),     // Oracle
	}
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

func plainName(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

// plain returns the address that a connection would really reach.
func plain(address netip.Addr) netip.Addr {
	switch address = address.WithZone("").Unmap(); {
	case nat64.Contains(address):
		return netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	case address == netip.IPv4Unspecified():
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case address == netip.IPv6Unspecified():
		return netip.IPv6Loopback()
	}
	return address
}

// CheckName refuses a host that no address could make acceptable, so that it is not even looked up.
func (l *Limits) CheckName(host string) error {
	switch name := plainName(host); {
	case l.DeniedHosts.hasName(name):
		return denied(host)
	case slices.Contains(guardedNames, name) && !slices.Contains(l.AllowedHosts.names, name):
		return problem.New(problem.Forbidden, "%s is a cloud-metadata host", host).Fix("if that is meant, name it in plugins.allowed-hosts")
	case !l.allowsName(name) && len(l.AllowedHosts.ranges) == 0:
		return unlisted(host)
	}
	return nil
}

func (l *Limits) allowsName(name string) bool {
	return l.AllowedHosts.isEmpty() || l.AllowedHosts.hasName(name)
}

// CheckAddress judges one address of a host that has passed CheckName.
func (l *Limits) CheckAddress(host string, address netip.Addr) error {
	name, address := plainName(host), plain(address)
	switch {
	case l.DeniedHosts.hasAddress(address):
		return denied(host)
	case !slices.Contains(guardedNames, name) && l.guards(address):
		return problem.New(problem.Forbidden, "%s has the link-local or cloud-metadata address %s", host, address).
			Fix("if that is meant, put the address in plugins.allowed-hosts")
	case !l.allowsName(name) && !l.AllowedHosts.hasAddress(address):
		return unlisted(host)
	}
	return nil
}

// guards reports whether an address is guarded and not listed for its own sake.
// A name does not list it, since a name can be pointed anywhere; nor does 0.0.0.0/0.
func (l *Limits) guards(address netip.Addr) bool {
	i := slices.IndexFunc(guardedRanges, func(r netip.Prefix) bool { return r.Contains(address) })
	return i >= 0 && !slices.ContainsFunc(l.AllowedHosts.ranges, func(r netip.Prefix) bool {
		return r.Contains(address) && r.Bits() >= guardedRanges[i].Bits()
	})
}

func denied(host string) error {
	return problem.New(problem.Forbidden, "the host %s is in plugins.denied-hosts", host).Fix("use another host, or change that setting")
}

func unlisted(host string) error {
	return problem.New(problem.Forbidden, "the host %s is not in plugins.allowed-hosts", host).Fix("use a listed host, or add it there")
}
