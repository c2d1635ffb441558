//go:build !natsjournal

package server_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/natstest"
	"github.com/ordo-bus/ordo/internal/problem"
	st "github.com/ordo-bus/ordo/internal/servertest"
	"github.com/ordo-bus/ordo/server"
)

func fileWith(t *testing.T, contents []byte) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	st.Check(t, os.WriteFile(name, contents, 0o600))
	return name
}

// authority is a private one, with a certificate for loopback that it has signed.
type authority struct {
	caFile, certFile, keyFile string
	pool                      *x509.CertPool
	certificate               tls.Certificate
}

func newAuthority(t *testing.T) *authority {
	t.Helper()
	sign := func(template, parent *x509.Certificate, by *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		st.Check(t, err)
		if parent == nil {
			parent, by = template, key
		}
		template.Subject, template.NotBefore, template.NotAfter = pkix.Name{CommonName: rand.Text()}, time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
		raw, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), by)
		st.Check(t, err)
		signed, err := x509.ParseCertificate(raw)
		st.Check(t, err)
		return signed, key
	}
	root, rootKey := sign(&x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, nil, nil)
	leaf, key := sign(&x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, root, rootKey)
	rawKey, err := x509.MarshalPKCS8PrivateKey(key)
	st.Check(t, err)
	save := func(kind string, raw []byte) string {
		return fileWith(t, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: raw}))
	}
	a := &authority{
		caFile: save("CERTIFICATE", root.Raw), certFile: save("CERTIFICATE", leaf.Raw), keyFile: save("PRIVATE KEY", rawKey),
		pool: x509.NewCertPool(), certificate: tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key},
	}
	a.pool.AddCert(root)
	return a
}

func TestAStandbyForwardsOverTLSUnderItsClientsKey(t *testing.T) {
	t.Parallel()
	url, ctx, ours := natstest.Start(t, natstest.Options{}).URL(), st.Context(t), newAuthority(t)
	node := func(caFile string) server.Options {
		return server.Options{Journal: url, Settings: nodeSettings(map[string]string{"tls.cert-file": ours.certFile, "tls.key-file": ours.keyFile, "cluster.tls-ca": caFile})}
	}
	trusting := &tls.Config{RootCAs: ours.pool}
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: trusting.Clone(), DisableKeepAlives: true}}
	makeKey := func(at *server.Server, admin, key string, want int) (made struct{ Key, Message string }) {
		t.Helper()
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+at.Addr()+httpapi.KeysPath, strings.NewReader(key))
		st.Check(t, err)
		if request.Header.Set("Content-Type", "application/json"); admin != "" {
			request.Header.Set("Authorization", "Bearer "+admin)
		}
		response, err := web.Do(request)
		st.Check(t, err)
		defer response.Body.Close()
		if err := json.NewDecoder(response.Body).Decode(&made); err != nil && want != http.StatusUnauthorized || response.StatusCode != want {
			t.Fatalf("making a key: %d %+v, %v", response.StatusCode, made, err)
		}
		return made
	}
	active := st.Start(t, node(ours.caFile))
	admin := makeKey(active, "", `{"name":"admin","role":"ADMIN"}`, http.StatusCreated).Key
	standby := st.Start(t, node(ours.caFile))
	const pricer = `{"name":"pricer","role":"OPERATOR","publish":["Quote"],"subscribe":["*"]}`
	makeKey(standby, "", pricer, http.StatusUnauthorized)
	key := makeKey(standby, admin, pricer, http.StatusCreated).Key
	var c *client.Client
	st.Eventually(t, "the standby knows the key", func() bool {
		c, _ = client.Connect(ctx, client.Options{Servers: []string{standby.Addr()}, Key: key, TLS: trusting}) // it is nil until then
		return c != nil
	})
	defer c.Close()
	st.Publish(t, c, st.JSON("Quote/a/b/c", "1"))
	_, err := c.Publish(ctx, st.JSON("Order/a/b/c", "1"))
	st.Refused(t, err, client.ErrForbidden)

	distrusting := st.Start(t, node(newAuthority(t).caFile))
	if got := makeKey(distrusting, admin, pricer, http.StatusServiceUnavailable).Message; !strings.Contains(got, "certificate") {
		t.Errorf("a standby that does not trust the active node says %q", got)
	}
	misled := st.ConnectWith(t, client.Options{Servers: []string{distrusting.Addr(), active.Addr()}, Key: key, TLS: trusting})
	st.Publish(t, misled, st.JSON("Quote/a/b/c", "1"))
	st.Check(t, errors.Join(misled.Close(), distrusting.Close()))

	st.Check(t, active.Close())
	st.Publish(t, c, st.JSON("Quote/a/b/c", "2"))
	st.Equal(t, "the quotes", st.Payloads(st.Log(t, c)), []string{"1", "1", "2"})

	for _, options := range []server.Options{node(ours.keyFile), {Journal: url, Settings: nodeSettings(map[string]string{"cluster.tls-ca": ours.caFile})}} {
		if _, err := server.Start(ctx, options); !problem.Has(err, problem.Usage) || !strings.Contains(err.Error(), "cluster.tls-ca") {
			t.Errorf("with %v: %v", options.Settings, err)
		}
	}
}
