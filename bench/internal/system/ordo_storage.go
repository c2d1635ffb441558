package system

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// Storage is what an Ordo server says of its journal.
type Storage struct {
	// Oldest is the first sequence number that is retained. Each trim raises it.
	Oldest       uint64
	JournalBytes uint64
	Checkpoints  uint64
}

// ReadStorage asks an Ordo server's metrics.
func ReadStorage(ctx context.Context, server Server) (storage Storage, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+server.Bus.(ordoBus).address+"/metrics", nil)
	if err != nil {
		return storage, err
	}
	request.Close = true // The server does not outlive the run.
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return storage, err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		return storage, err
	}
	for name, into := range map[string]*uint64{
		"ordo_journal_oldest_sequence_number": &storage.Oldest,
		"ordo_journal_bytes":                  &storage.JournalBytes,
		"ordo_checkpoints_total":              &storage.Checkpoints,
	} {
		_, rest, _ := strings.Cut(string(page), "\n"+name+" ")
		text, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return storage, fmt.Errorf("%s answers %s, with no number for %s", request.URL, response.Status, name)
		}
		*into = uint64(value)
	}
	return storage, nil
}
