package server

import (
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/internal/runs"
)

// runStateBytes leaves room in Ordo's own state for the history of runs.
const runStateBytes = runs.StateBytes

// startRuns has stored runs go on, and gives the API its routes for them.
func (s *Server) startRuns(api *httpapi.API) (stop func(), err error) {
	if api.Runs, err = runs.Start(api.Bus, s.runner); err != nil {
		return nil, err
	}
	return api.Runs.Close, nil
}
