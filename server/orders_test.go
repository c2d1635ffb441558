package server_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/runs"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

// flakyPrices fails each line's first request, and all for a desk until it is mended.
type flakyPrices struct {
	mu     sync.Mutex
	seen   map[string]bool // by idempotency key
	priced []string
	mended bool
}

func (p *flakyPrices) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key, sku := r.Header.Get("Idempotency-Key"), strings.TrimPrefix(r.URL.Path, "/prices/")
	if again := p.seen[key]; !again || sku == "desk" && !p.mended {
		p.seen[key] = true
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	p.priced = append(p.priced, sku)
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"cents":%d}`, map[string]int{"pen": 150, "lamp": 3000, "desk": 60000}[sku])
}

func TestTheOrdersExample(t *testing.T) {
	const secret = "the shop's own secret"
	prices := &flakyPrices{seen: map[string]bool{}}
	service := httptest.NewServer(prices)
	defer service.Close()
	path := filepath.Join(t.TempDir(), "orders.db")
	db, err := sql.Open("sqlite", path)
	st.Check(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), "CREATE TABLE orders (message TEXT PRIMARY KEY, id TEXT, cents INTEGER, lines TEXT)")
	st.Check(t, err)
	t.Setenv("ORDO_SECRET_SHOP", secret)
	t.Setenv("ORDO_VAR_PRICES", service.URL)
	t.Setenv("ORDO_VAR_DATABASE", "jdbc:sqlite:"+filepath.ToSlash(path))
	text, err := os.ReadFile("../examples/orders/workflow.yaml")
	st.Check(t, err)
	s := newSite(t, server.Options{Settings: map[string]string{"plugins.enabled": "HTTP_REQUEST,SQL_QUERY"}})
	s.applyForRuns(string(text))

	order := func(key, delivery, body string) (int, string) {
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(body))
		status, run := tryRoute[httpapi.RunID](s, "POST", "/hooks/default/orders", body, "X-Delivery", delivery, "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		return status, run.ExecutionID
	}
	const small, large = `{"id":"A-1","lines":[{"sku":"pen","qty":2}]}`, `{"id":"A-2","lines":[{"sku":"lamp","qty":2},{"sku":"desk","qty":1}]}`
	if status, _ := order("a guess", "0", small); status != http.StatusUnauthorized {
		t.Errorf("a wrong signature got %d", status)
	}
	_, first := order(secret, "1", small)
	s.awaitRun(first, "SUCCESS")
	_, second := order(secret, "2", large)
	st.Eventually(t, "the desk is a dead letter", func() bool {
		_, letters := st.Ask(t, "GET", "http://"+s.Addr()+httpapi.DeadPath, "", nil)
		return bytes.Contains(letters, []byte(`"executionId":"`+second))
	})

	s.stopDead()
	s.startOn(s.folder.Killed())
	if _, again := order(secret, "2", large); again != second {
		t.Errorf("a repeated delivery got run %q, and the first %q", again, second)
	}
	prices.mu.Lock()
	prices.mended = true
	prices.mu.Unlock()
	st.Ask(t, "POST", "http://"+s.Addr()+httpapi.RedrivePath+"?workflowId=orders", "", nil)
	var open []runs.Input
	st.Eventually(t, "the whole order waits for the manager", func() bool {
		open = route[[]runs.Input](s, "GET", "/api/sessions/default/inputs", "")
		return len(open) == 1
	})
	route[any](s, "POST", "/api/executions/"+second+"/inputs/"+open[0].ID+"/answer", `{"decision":"approve"}`)
	s.awaitRun(second, "SUCCESS")

	var rows string
	st.Check(t, db.QueryRowContext(t.Context(), "SELECT group_concat(id || ' ' || cents || ' ' || json_array_length(lines), ', ' ORDER BY id) FROM orders").Scan(&rows))
	if rows != "A-1 300 1, A-2 66000 2" {
		t.Errorf("the table has %s", rows)
	}
	prices.mu.Lock()
	defer prices.mu.Unlock()
	st.Equal(t, "what was priced", prices.priced, []string{"pen", "lamp", "desk"})
	names, _ := s.folder.List()
	for _, name := range names {
		file, err := s.folder.Open(name)
		st.Check(t, err)
		size, _ := file.Size()
		content := make([]byte, size)
		if _, _ = file.ReadAt(content, 0); bytes.Contains(content, []byte(secret)) {
			t.Errorf("%s has the secret", name)
		}
	}
}
