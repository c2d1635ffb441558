package servertest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/server"
)

// Lasting is a server on a real folder, at an address that outlasts its restarts.
type Lasting struct {
	*Proxy
	Server  *server.Server
	Options server.Options
}

// StartLasting returns a Lasting that is closed with the test.
func StartLasting(t testing.TB, options server.Options) *Lasting {
	t.Helper()
	options.DataDir = t.TempDir()
	s := Start(t, options)
	return &Lasting{NewProxy(t, s.Addr()), s, options}
}

// Restart stops the server if it runs, and starts it again with Options.
func (l *Lasting) Restart(t testing.TB) {
	t.Helper()
	Check(t, l.Server.Close())
	l.Server = Start(t, l.Options)
	l.Point(l.Server.Addr())
}

// Ask makes an HTTP request with a key, and returns the answer's status and body.
func Ask(t testing.TB, method, url, key string, body []byte) (status int, answer []byte) {
	t.Helper()
	request, err := http.NewRequestWithContext(Context(t), method, url, bytes.NewReader(body))
	Check(t, err)
	request.Header.Set("Content-Type", "application/json")
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := Web.Do(request)
	Check(t, err)
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	Check(t, err)
	return response.StatusCode, answer
}

// NewKey makes a key with an ADMIN's, which is "" for the first, and returns its secret.
func NewKey(t testing.TB, address, admin string, key access.Key) string {
	t.Helper()
	body, err := json.Marshal(key)
	Check(t, err)
	status, answer := Ask(t, http.MethodPost, "http://"+address+httpapi.KeysPath, admin, body)
	var made httpapi.NewKey
	if json.Unmarshal(answer, &made) != nil || made.Secret == "" {
		t.Fatalf("making a key: %d %s", status, answer)
	}
	return made.Secret
}
