package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/ordo-bus/ordo/internal/problem"
)

// headerFetchSite is where a browser says whose page makes a request, even one with no Origin.
const headerFetchSite = "Sec-Fetch-Site"

// fromWebPage keeps web pages away from a server that asks for no key. A page
// can reach loopback under a name of its own (DNS rebinding), which Host shows,
// or post to it from elsewhere, which Origin shows.
func fromWebPage(r *http.Request, allowed []string) *problem.Problem {
	if host := (&url.URL{Host: r.Host}); !IsLoopback(host.Hostname()) && !listed(host, allowed) {
		return errForeignHost
	}
	onlyReads := (r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions) && r.Header.Get("Upgrade") == ""
	if onlyReads || r.Header["Origin"] == nil {
		return nil
	}
	if origin, err := url.Parse(r.Header.Get("Origin")); err != nil || origin.Host == "" || !strings.EqualFold(origin.Host, r.Host) && !listed(origin, allowed) {
		return errForeignOrigin
	}
	return nil
}

func listed(u *url.URL, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return strings.EqualFold(name, u.Host) || strings.EqualFold(name, u.Hostname())
	})
}

func fromListedSite(r *http.Request, allowed []string) bool {
	origin, err := url.Parse(r.Header.Get("Origin"))
	return err == nil && origin.Host != "" && listed(origin, allowed)
}

// shareWithSite lets a page read the answer if its site is allowed, and reports whether it is.
func shareWithSite(answer http.Header, r *http.Request, allowed []string) bool {
	if !fromListedSite(r, allowed) {
		return false
	}
	answer.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	answer.Set("Access-Control-Expose-Headers", "*")
	answer.Add("Vary", "Origin")
	return true
}

// answerPreflight agrees to whatever an allowed site asks: the request itself is checked when it comes.
func answerPreflight(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.Header().Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
}

var (
	errForeignHost = problem.New(problem.Forbidden, "a server without keys must be called localhost, 127.0.0.1 or [::1]").
			Fix("use one of those, make a key, or add the name to http.allowed-hosts")
	errForeignOrigin = problem.New(problem.Forbidden, "a server without keys takes no write or WebSocket from another site's page").
				Fix("make a key, or add the site to http.allowed-hosts")
)

// plainPath reports whether a path can be read in only one way, here or by a proxy in front.
func plainPath(u *url.URL) bool {
	if strings.ContainsAny(u.Path, `;\`) || strings.Contains(u.Path, "//") || strings.Contains(strings.ToLower(u.RawPath), "%2f") {
		return false
	}
	for segment := range strings.SplitSeq(u.Path, "/") {
		if segment == "." || segment == ".." {
			return false
		}
	}
	return true
}

// IsLoopback reports whether a host name or address can only mean this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
