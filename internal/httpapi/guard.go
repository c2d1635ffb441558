package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// guard keeps web pages away from a server that asks for no key. A page can
// reach loopback under a name of its own (DNS rebinding), which Host shows, or
// post to it from elsewhere, which Origin shows.
func guard(next http.Handler, allowed []string) http.Handler {
	listed := func(u *url.URL) bool {
		return slices.ContainsFunc(allowed, func(name string) bool {
			return strings.EqualFold(name, u.Host) || strings.EqualFold(name, u.Hostname())
		})
	}
	ownOrigin := func(r *http.Request) bool {
		origin, err := url.Parse(r.Header.Get("Origin"))
		return err == nil && origin.Host != "" && (strings.EqualFold(origin.Host, r.Host) || listed(origin))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := &url.URL{Host: r.Host}
		onlyReads := (r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions) && r.Header.Get("Upgrade") == ""
		if !IsLoopback(host.Hostname()) && !listed(host) || !onlyReads && r.Header["Origin"] != nil && !ownOrigin(r) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// IsLoopback reports whether a host name or address can only mean this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
