import type { Page } from "@playwright/test";
import { expect, expectAccessible, markup, type Ordo, signIn, test } from "./fixtures";

const node = (page: Page, number: number) => page.getByRole("button", { name: new RegExp(`^${number} `) }).and(page.locator(".graph-node"));
const panel = (page: Page) => page.getByRole("complementary", { name: "Step" });
const left = async (page: Page, number: number) => (await node(page, number).boundingBox())?.x ?? NaN;

async function latest(ordo: Ordo, filter: string) {
  const read = async () => (await ordo.call("GET", `/api/bus/snapshot?filter=${filter}`)).messages.at(-1);
  await expect.poll(read).toBeDefined();
  const { header, traceId } = await read();
  return { number: header.sequenceNumber as number, traceId: traceId as string };
}

const following = (topic: string, cause: number, inputs?: number[]) => ({
  topic,
  header: { causeSequenceNumber: cause },
  inputs,
  payload: {},
});

test("the tutorial's wrong price is followed from its alert to its cost, and on", async ({ page, ordo }) => {
  const margin = await ordo.publish("Margin/shop/uk/kettle", { percent: 25 });
  for (const name of ["pricing", "alerts"]) await ordo.run("apply", `examples/wrong-price/${name}.yaml`);
  const cost = await ordo.publish("Cost/acme/uk/kettle", { product: "kettle", cost: 2600 });
  const odd = await ordo.publish("Cost/acme/uk/kettle", { product: "kettle", netCost: 26 });
  const [alert, price, dead] = [await latest(ordo, "Alert"), await latest(ordo, "Price"), await latest(ordo, "ordo.dead")];

  await page.goto("/#/why");
  await page
    .getByRole("row", { name: /Price\/shop/ })
    .getByRole("link")
    .click();
  await expect(node(page, price.number)).toHaveAccessibleName(/Price\/shop\/uk\/kettle, asked about: {"pounds":3250.0}/);
  expect(Math.max(await left(page, cost), await left(page, margin))).toBeLessThan(await left(page, price.number));
  expect(await left(page, alert.number)).toBeGreaterThan(await left(page, price.number));
  const labels = page.locator(".graph-label");
  await expect(labels.filter({ hasText: "by pricing v1" })).toHaveText(/costs → margin → price → publish[\d.]+ [µm]?s · 1 attempt$/);
  await expect(labels.filter({ hasText: "lookup" })).toHaveCount(1);

  await node(page, price.number).focus();
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("Enter");
  await expect(panel(page).getByRole("link", { name: "default/alerts" })).toHaveAttribute(
    "href",
    "#/workflows?session=default&workflow=alerts",
  );
  await expect(panel(page).getByRole("link", { name: "Grid as of this" })).toHaveAttribute(
    "href",
    `#/data?filter=Alert&asOf=${alert.number}&topic=Alert/shop/uk/kettle`,
  );
  await expectAccessible(page);
  await panel(page).getByRole("link", { name: "Centre on this" }).click();
  await expect(node(page, alert.number)).toHaveAccessibleName(/asked about/);
  await page.getByLabel("Causes only").click();
  await expect(page.locator(".graph-node")).toHaveCount(3);

  const ask = async (text: string) => {
    await page.getByLabel("Sequence number or trace id").fill(text);
    await page.keyboard.press("Enter");
  };
  await ask(String(odd));
  await expect(node(page, dead.number)).toHaveAccessibleName(/Dead letter at price: the target "pounds"/);
  await ask(alert.traceId);
  await expect(page.getByText("2 messages, and what started it")).toBeVisible();
  expect(await left(page, cost)).toBeLessThan(await left(page, price.number));
  await ordo.apply({
    workflowId: "note",
    nodes: [
      { nodeId: "start", type: "API_TRIGGER" },
      { nodeId: "out", type: "BUS_TERMINAL", config: { topic: "Note/s/g/a" } },
    ],
    edges: [{ source: "start", target: "out" }],
  });
  const run = (await ordo.call("POST", "/api/workflow/start", { sessionId: "default", workflowId: "note", payload: {} })).data.executionId;
  const note = await latest(ordo, "Note");
  await ask(String(note.number));
  await node(page, note.number).click();
  await expect(panel(page).getByRole("link", { name: run })).toHaveAttribute("href", `#/runs/${run}`);
  await ask("no such trace");
  await expect(page.getByText("No message has this trace id")).toBeVisible();
  await ask("99999");
  await expect(page.getByRole("alert")).toContainText("Message 99999 does not exist yet");
});

test("every link between drawn messages is an edge, and their text stays text", async ({ page, ordo }) => {
  const top = await ordo.publish("T/s/g/top", `{"id":9007199254740993}`);
  const side = await ordo.publish(`T/s/g/${markup}`, { markup }, { cause: top });
  const { last: bottom } = await ordo.call("POST", "/api/bus/publish", following("T/s/g/bottom", side, [top]));
  const { last: gone } = await ordo.call("POST", "/api/bus/void", { topic: "T/s/g/top", cause: bottom });
  await page.goto(`/#/why/${side}`);
  await expect(node(page, top)).toContainText("9007199254740993");
  await expect(node(page, side)).toContainText(markup);
  await expect(node(page, gone)).toContainText("Voided");
  // No step is reached by the input, which passes the message asked about.
  await expect(page.locator(".graph-edge")).toHaveCount(4);
  await expect(page.locator(".graph-label", { hasText: "input" })).toHaveCount(1);
});

test("a fan-out of thousands is folded, searched, and read on demand", async ({ page, ordo }) => {
  const rate = await ordo.publish("Rate/s/g/gbp", { rate: 1.27 });
  await ordo.call(
    "POST",
    "/api/bus/publish",
    Array.from({ length: 1900 }, (_, i) => following(`Price/s/g/item-${i}`, rate)),
  );
  await page.goto(`/#/why/${rate}`);
  await page.getByRole("button", { name: "396+ more: 396 Price" }).click();
  await expect(page.locator(".graph-node")).toHaveCount(6);
  await page.getByRole("button", { name: "Read more effects" }).click();
  await expect(page.getByRole("button", { name: "1,896 more: 1,896 Price" })).toBeVisible();
  await page.getByRole("button", { name: "Draw 10 more" }).click();
  await expect(page.locator(".graph-node")).toHaveCount(16);
  await page.getByLabel("Search these steps").fill("item-1777");
  await page
    .getByRole("listitem")
    .getByRole("button", { name: /item-1777/ })
    .click();
  await expect(page.getByRole("button", { name: /item-1777/ })).toBeFocused();
  await page.reload();
  await expect(panel(page).getByRole("heading", { level: 2 })).toContainText("Price/s/g/item-1777");
  await expect(page.locator(".graph-node")).toHaveCount(17);
});

test("an edit reads plainly, and what a key may not read is a hidden step", async ({ page, ordo }) => {
  const secret = await ordo.publish("Secret/s/g/a", { word: "swordfish" });
  const old = await ordo.publish("Limit/s/g/a", { max: 1 }, { editable: true, cause: secret });
  const { sequenceNumber: edited } = await ordo.call("POST", "/api/bus/edit", { topic: "Limit/s/g/a", patch: { max: 2 } });
  await page.goto(`/#/why/${old}`);
  await expect(node(page, edited - 1)).toHaveAccessibleName(/Edit asked for by http: {"max":2}/);
  await expect(node(page, edited + 1)).toHaveAccessibleName(/Edit accepted/);

  await page.goto("about:blank");
  await signIn(page, await ordo.makeKey("limits", "VIEWER", { subscribe: ["Limit"] }), `#/why/${edited}`);
  for (const number of [secret, edited - 1]) await expect(node(page, number)).toHaveAccessibleName(/Hidden: Your key may not read it/);
  await expect(page.locator(".graph-edge")).toHaveCount(3);
  await page.goto(`/#/why/${secret}`);
  await expect(page.getByRole("alert")).toContainText(`may not read message ${secret}`);
});
