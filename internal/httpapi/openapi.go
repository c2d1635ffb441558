package httpapi

import (
	_ "embed"
	"net/http"

	"go.yaml.in/yaml/v3"
)

//go:embed openapi.yaml
var openAPI []byte

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) error {
	var document map[string]any
	if err := yaml.Unmarshal(openAPI, &document); err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, document)
}
