package httpapi_test

import (
	"testing"

	"github.com/ordo-bus/ordo/server"
)

func TestAnApplicationIsToldItsLastNumber(t *testing.T) {
	t.Parallel()
	u := start(t, server.Options{})
	u.publish(`{"topic":"T/s/g/a","payload":1,"header":{"applicationSequenceNumber":9007199254740993}}`, "Ordo-Application", "pricer")
	u.want(200, `{"name":"pricer","lastApplicationSequenceNumber":9007199254740993}`, "GET", "/api/bus/application", "", "Ordo-Application", "pricer")
	u.want(200, `{"name":"http","lastApplicationSequenceNumber":0}`, "GET", "/api/bus/application", "")
}
