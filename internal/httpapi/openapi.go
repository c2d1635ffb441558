package httpapi

import (
	_ "embed"
	"net/http"
	"sync"

	"go.yaml.in/yaml/v3"
)

//go:embed openapi.yaml
var openAPI []byte

var openAPIDocument = sync.OnceValues(func() (document map[string]any, err error) {
	err = yaml.Unmarshal(openAPI, &document)
	return document, err
})

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) error {
	document, err := openAPIDocument()
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, document)
}
