package main

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/ordo-bus/ordo/internal/httpapi"
)

func TestKeysMadeAndRevokedOnARunningServerOutlastAKill(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	server, address := serve(t, data)
	create := func(args ...string) (flag string) {
		var made httpapi.NewKey
		must(t, json.Unmarshal([]byte(ordo(t, address, append([]string{"keys", "create"}, args...)...)), &made))
		return "--key=" + made.Secret
	}
	refused := func(says string, args ...string) {
		t.Helper()
		p := prepare(t, address, args...).start()
		p.exits(1)
		wantText(t, p.stderr.String(), says)
	}
	root := create("root")
	feed := create("feed", "--role=operator", "--app=pricer", "--publish=Quote/ebs", root)
	ordo(t, address, "pub", "Quote/ebs/fx/EUR", "1", feed)
	refused("key", "pub", "Quote/cme/fx/EUR", "1", feed)
	refused("may read nothing", "get", "Quote", feed)
	refused("needs ADMIN", "keys", "list", feed)
	ordo(t, address, "keys", "revoke", "feed", root)
	server.kill()

	// Work in the folder leaves the messages as they are.
	spare := create("spare", "--role=viewer", "--data", data)
	_, address = serve(t, data)
	refused("revoked", "pub", "Quote/ebs/fx/EUR", "2", feed)
	wantText(t, ordo(t, address, "get", "Quote", spare), `"applicationName":"pricer"`, `"payload":1}`)
}

func TestAnEditThatCannotBeReadBackPrintsOnlyWhatIsKnown(t *testing.T) {
	t.Parallel()
	_, address := serve(t, t.TempDir())
	var root, editor httpapi.NewKey
	must(t, json.Unmarshal([]byte(ordo(t, address, "keys", "create", "root")), &root))
	admin := "--key=" + root.Secret
	must(t, json.Unmarshal([]byte(ordo(t, address, "keys", "create", "desk", "--role=operator", "--edit=Limit", admin)), &editor))
	ordo(t, address, "pub", "Limit/risk/fx/EUR", `{"max":1}`, "--editable", admin)
	got := ordo(t, address, "edit", "Limit/risk/fx/EUR", `{"max":2}`, "--key="+editor.Secret)
	value := messagesIn(t, ordo(t, address, "get", "Limit", admin))[0]
	if want := fmt.Sprintf(`{"topic":"Limit/risk/fx/EUR","header":{"sequenceNumber":%d}}`+"\n", value.Header().SequenceNumber); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
