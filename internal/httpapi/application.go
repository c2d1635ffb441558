package httpapi

import (
	"cmp"
	"net/http"
)

// application tells a caller its name on the bus, and where its own count of messages stands.
func (a *API) application(w http.ResponseWriter, r *http.Request) error {
	caller, err := callerOf(r)
	if err := cmp.Or(err, readQuery(r).err); err != nil {
		return err
	}
	answer := struct {
		Name string `json:"name"`
		Last uint64 `json:"lastApplicationSequenceNumber"`
	}{Name: caller.Application}
	if id, found := a.Bus.Names.ApplicationID(caller.Application); found {
		if answer.Last, err = a.Bus.Sequencer.LastNumber(id); err != nil {
			return err
		}
	}
	return writeJSON(w, http.StatusOK, answer)
}
