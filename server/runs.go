package server

import (
	"github.com/ordo-bus/ordo/internal/httpapi"
)

// startRuns has stored runs go on, and gives the API its routes for them.
func (s *Server) startRuns(*httpapi.API) (stop func(), _ error) { return func() {}, nil }
