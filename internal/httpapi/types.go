package httpapi

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/ordo-bus/ordo/internal/access"
	"github.com/ordo-bus/ordo/internal/cache"
	"github.com/ordo-bus/ordo/internal/wire"
	"github.com/ordo-bus/ordo/message"
)

type typeList struct {
	Types []typeRow `json:"types"`
}

type typeRow struct {
	Name        string `json:"name"`
	Encoding    string `json:"encoding"`
	Version     int    `json:"version"`
	Description string `json:"description,omitempty"`
	Retired     bool   `json:"retired,omitempty"`
	Topics      int    `json:"topics"`
}

func (a *API) listTypes(w http.ResponseWriter, r *http.Request) error {
	if err := readQuery(r).err; err != nil {
		return err
	}
	grant := access.From(r.Context())
	topics, rows := a.countTopics(grant), []typeRow{}
	for page := (wire.TypeList{More: true}); page.More; {
		var request wire.ListTypes
		if len(page.Types) > 0 {
			request.After = page.Types[len(page.Types)-1].TypeIDs
		}
		page = a.Bus.Names.List(request)
		for _, t := range page.Types {
			if !(message.Topic{Type: t.Name}).Reserved() && grant.MayReadType(t.Name) {
				rows = append(rows, typeRow{t.Name, t.Encoding, t.Version, t.Description, t.Retired, topics[t.ID()]})
			}
		}
	}
	slices.SortFunc(rows, func(a, b typeRow) int { return cmp.Compare(a.Name, b.Name) })
	return writeJSON(w, http.StatusOK, typeList{rows})
}

// countTopics walks a snapshot, which stops nobody, so that publishing need keep no count by type.
func (a *API) countTopics(grant *access.Grant) map[wire.TypeID]int {
	readable, err := grant.Narrow([]message.Filter{{}})
	if err != nil {
		return nil // it may read nothing
	}
	var values *cache.Snapshot
	a.Bus.Relay.View(func(c *cache.Cache, head uint64) { values = c.Snapshot(head) })
	defer values.Close()
	counts, selects := map[wire.TypeID]int{}, a.Bus.Relay.Selector(readable)
	for r, _ := values.Next(); r != nil; r, _ = values.Next() {
		if selects(r) {
			counts[r.Type()]++
		}
	}
	return counts
}
