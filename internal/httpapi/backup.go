package httpapi

import (
	"net/http"
)

func (a *API) backup(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := a.untilDrained(r.Context())
	defer cancel()
	w.Header().Set("Content-Type", "application/x-tar")
	if r.Method == http.MethodHead {
		return nil
	}
	out := newPacedWriter(ctx, w)
	defer out.close()
	if err := a.Bus.Backup(ctx, out); err != nil {
		return err
	}
	a.audit(r, "sent a backup")
	return nil
}
