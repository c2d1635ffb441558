package httpapi

import (
	"cmp"
	"net/http"

	"github.com/ordo-bus/ordo/internal/access"
)

// KeyRequest is the body that makes a key.
type KeyRequest struct {
	access.Key
	// SHA256 is the hash of a secret that the caller chose, which makes the
	// request safe to repeat. Without it the server chooses the secret.
	SHA256 string `json:"sha256,omitempty"`
}

// NewKey is a key that has just been made.
type NewKey struct {
	access.Key
	Secret string `json:"key,omitempty"`
}

func (a *API) keyRoutes() []Route {
	return []Route{
		{Method: http.MethodGet, Path: WhoAmIPath, Role: access.Viewer, Monitors: true, Handle: whoami},
		{Method: http.MethodGet, Path: KeysPath, Role: access.Admin, Handle: a.listKeys},
		{Method: http.MethodPost, Path: KeysPath, Role: access.Admin, Handle: a.createKey},
		{Method: http.MethodDelete, Path: KeysPath + "/{name}", Role: access.Admin, Handle: a.revokeKey},
	}
}

func whoami(w http.ResponseWriter, r *http.Request) error {
	return writeJSON(w, http.StatusOK, access.From(r.Context()).Key())
}

func (a *API) listKeys(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, a.Bus.Relay.Keys.List())
}

func (a *API) createKey(w http.ResponseWriter, r *http.Request) (err error) {
	var request KeyRequest
	if err := cmp.Or(readQuery(r).err, a.readJSON(w, r, &request)); err != nil {
		return err
	}
	var made NewKey
	if request.SHA256 == "" {
		made.Secret = access.NewSecret()
		request.SHA256 = access.Hash(made.Secret)
	}
	if made.Key, err = a.Bus.Relay.Keys.Create(access.From(r.Context()), request.Key, request.SHA256, a.Bus.Sequencer); err != nil {
		return err
	}
	a.audit(r, "made a key", "name", made.Name, "role", made.Role.String())
	return writeJSON(w, http.StatusCreated, made)
}

func (a *API) revokeKey(w http.ResponseWriter, r *http.Request) error {
	if err := readQuery(r).err; err != nil {
		return err
	}
	key, err := a.Bus.Relay.Keys.Revoke(access.From(r.Context()), r.PathValue("name"), a.Bus.Sequencer)
	if err != nil {
		return err
	}
	a.audit(r, "revoked a key", "name", key.Name)
	return writeJSON(w, http.StatusOK, key)
}
