package httpapi

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
)

// bundle is built from web/. It is committed, so that building Ordo needs no Node.
//
//go:embed dist
var bundle embed.FS

// consolePolicy lets the page load its own files and call its own server. Trusted Types with no
// policy make the browser refuse any text that is put where markup or a script would go.
const consolePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// consoleTypes are fixed here, since the system's table may call a script plain text.
var consoleTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8",
	".svg": "image/svg+xml", ".txt": "text/plain; charset=utf-8",
}

// consoleRoutes need no key, since the files hold no data, and the page asks for one.
var consoleRoutes = sync.OnceValue(func() (routes []Route) {
	names, _ := fs.Glob(bundle, "dist/*") // the pattern is sound
	for _, name := range names {
		route := Route{Method: http.MethodGet, Path: "/" + path.Base(name), Public: true, Kind: Messages, Monitors: true, Handle: consoleFile(name)}
		if route.Path == "/index.html" {
			route.Path = "/{$}"
		}
		routes = append(routes, route)
	}
	return routes
})

func consoleFile(name string) handler {
	type forms struct {
		plain, packed []byte
		tag           string
	}
	load := sync.OnceValue(func() forms {
		plain, _ := bundle.ReadFile(name) // it is in the binary
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, _ = packer.Write(plain) // a buffer takes all
		_ = packer.Close()
		return forms{plain, packed.Bytes(), fmt.Sprintf(`W/"%.16x"`, sha256.Sum256(plain))}
	})
	return func(w http.ResponseWriter, r *http.Request) error {
		file, header := load(), w.Header()
		header.Set("Content-Type", consoleTypes[path.Ext(name)])
		header.Set("Content-Security-Policy", consolePolicy)
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", file.tag)
		header.Add("Vary", "Accept-Encoding")
		content := file.plain
		if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			header.Set("Content-Encoding", "gzip")
			content = file.packed
		}
		allowWrite(w, len(content))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
		return nil
	}
}
