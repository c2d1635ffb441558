import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, expectAccessible, Ordo, test } from "./fixtures";
import { root } from "./programs";

const markup = "<img src=x onerror=alert(1)>"; // an application's name has no slash

test("health charts the bus and names its applications and subscribers, also through a relay", async ({ page, ordo }) => {
  const relay = await new Ordo(["relay", "--upstream", ordo.address]).start();
  const reading = new AbortController();
  try {
    const application = encodeURIComponent(markup);
    const stream = await fetch(`${ordo.url}/api/bus/stream?filter=Quote/*/fx&application=${application}`, { signal: reading.signal });
    expect(stream.status).toBe(200);
    await page.goto(`${relay.url}/#/health`);
    await expect(page.getByText("through a relay")).toBeVisible();
    const subscriber = page.getByRole("table", { name: "Subscribers" }).getByRole("row").filter({ hasText: markup });
    await expect(subscriber).toContainText("keeping up");
    await expect(subscriber.getByRole("link")).toHaveAttribute("href", /^#\/data\?filter=Quote\/\*\/fx/);

    await expect(async () => {
      await ordo.call("POST", "/api/bus/publish?topic=Quote/ebs/fx/EUR", { bid: 1 }, { "Ordo-Application": "pricer" });
      await expect(page.getByRole("region", { name: "Throughput" })).toContainText(/Messages a second[1-9]/, { timeout: 200 });
    }).toPass({ intervals: [0] });
    await expect(page.getByRole("region", { name: "Latency in the server" })).toContainText(/Median[\d.]+ [nµm]?s/);
    await expect(page.getByRole("table", { name: "Applications" }).getByRole("row", { name: /pricer/ })).toContainText("publisher");
    await expectAccessible(page);

    await ordo.kill();
    await expect(page.getByRole("alert").first()).toContainText("This relay is cut off");
  } finally {
    reading.abort();
    await relay.close();
  }
});

test("a standby shows the cluster's nodes, and a takeover", async ({ page }, info) => {
  test.slow(); // it may have to compile NATS
  const program = info.outputPath("nats-server");
  execFileSync("go", ["build", "-ldflags=-s", "-o", program, "github.com/nats-io/nats-server/v2"], { cwd: root });
  const nats = spawn(program, ["--jetstream", "--addr", "127.0.0.1", "--port", "-1", "--store_dir", info.outputPath("store")]);
  const nodes: Ordo[] = [];
  try {
    let address;
    for await (const line of createInterface(nats.stderr)) {
      if ((address = /Listening for client connections on (\S+)/.exec(line)?.[1])) break;
    }
    nats.stderr.resume();
    const command = ["serve", "--journal", `nats://${address}`, "--set", "nats.replicas=1", "--set", "cluster.takeover-after=20s"];
    nodes.push(new Ordo(command), new Ordo(command));
    const [active, standby] = [await nodes[0].start(), await nodes[1].start()];
    await page.goto(`${standby.url}/#/health`);
    const rowOf = (node: Ordo) => page.getByRole("table", { name: "Cluster nodes" }).getByRole("row").filter({ hasText: node.address });
    await expect(rowOf(active)).toContainText("active");
    await expect(rowOf(standby)).toContainText(/serves this page\s*standby\s*ready/);
    await expect(page.getByText("1 of 1 current")).toBeVisible();
    await active.kill("SIGTERM");
    await expect(rowOf(standby)).toContainText(/serves this page\s*active/);
    await expect(page.getByRole("alert")).toHaveCount(0);
  } finally {
    await Promise.all(nodes.map((node) => node.close()));
    await Promise.all([once(nats, "exit"), nats.kill("SIGKILL")]);
  }
});
