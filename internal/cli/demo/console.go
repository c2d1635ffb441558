package demo

import (
	"context"
	_ "embed"
	"os"
	"runtime"

	"github.com/pkg/browser"

	"github.com/ordo-bus/ordo/client"
	"github.com/ordo-bus/ordo/internal/cli/steering"
	"github.com/ordo-bus/ordo/internal/httpapi"
	"github.com/ordo-bus/ordo/message"
	"github.com/ordo-bus/ordo/server"
)

//go:embed vouchers.yaml
var vouchers []byte

func consoleURL(address string) string { return "http://" + address + "/" }

// furnish gives the console values to edit, and a workflow to start that reads them.
func furnish(ctx context.Context, s *server.Server, c *client.Client) error {
	for _, policy := range [][2]string{{"late", `{"dollars":15,"note":"a meal"}`}, {"severe", `{"dollars":120,"note":"a hotel"}`}} {
		topic := message.Topic{Type: "Policy", Source: "demo", Group: "vouchers", ID: policy[0]}
		if _, err := c.Publish(ctx, message.New(topic, message.JSON([]byte(policy[1]))).WithEditable(true)); err != nil {
			return err
		}
	}
	return s.Apply(ctx, "vouchers.yaml", vouchers)
}

// askForVouchers leaves an approval waiting.
func askForVouchers(ctx context.Context, address string) error {
	start := httpapi.Start{SessionID: "default", WorkflowID: "vouchers", Initiator: "demo"}
	_, err := steering.New(client.Options{Servers: []string{address}}).Start(ctx, start, "")
	return err
}

// openConsole shows the console if this machine has a screen. Its address is printed anyway, so a failure goes unsaid.
func openConsole(address string) {
	hasScreen := runtime.GOOS == "darwin" || runtime.GOOS == "windows" || os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != ""
	if hasScreen && os.Getenv("SSH_CONNECTION") == "" {
		browser.Stdout, browser.Stderr = nil, nil                                         // not a pipe, which would break under a browser that outlives the demo
		go func() { _ = browser.OpenURL(consoleURL(address) + "#/data?filter=Flight") }() // it may last as long as the browser
	}
}
