import { expect, expectAccessible, markup, Ordo, test } from "./fixtures";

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
