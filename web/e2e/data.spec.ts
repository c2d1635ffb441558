import { readFileSync } from "node:fs";
import type { Page } from "@playwright/test";
import { expect, expectAccessible, markup, Ordo, signIn, test } from "./fixtures";

const grid = (page: Page) => page.getByRole("grid");
const topics = (page: Page) => page.getByRole("rowheader");
const heading = (page: Page, name: string) => page.getByRole("columnheader", { name, exact: true });
const row = (page: Page, topic: string) => page.getByRole("row").filter({ has: page.getByRole("rowheader", { name: topic, exact: true }) });
/** A row's fields are counted from 0. */
const field = (page: Page, topic: string, place = 0) => row(page, topic).locator(`[aria-colindex="${5 + place}"]`);
const cursor = (page: Page) => page.locator(".grid-cell.cursor");
const answer = (page: Page) => page.locator(".data-answer");
const stored = async (ordo: Ordo, topic: string) => /"payload":(.*)}\n$/.exec(await ordo.run("get", topic))?.[1];

async function type(page: Page, text: string) {
  await page.getByRole("textbox", { name: / of / }).fill(text);
  await page.keyboard.press("Enter");
}

test("from an empty bus to rows that are exact, sorted, searched, flashed and removed", async ({ page, ordo }) => {
  await page.goto("/");
  await expect(page.getByText("Publish a first message")).toBeVisible();
  await ordo.publish("Q/s/g/10", `{"n":9007199254740993,"leg":{"px":1.10,"tags":[1,"a"]},"note":${JSON.stringify(markup)}}`);
  await ordo.publish("Q/s/g/9", '{"n":9007199254740992,"leg":{"px":2}}');
  await ordo.publish("Q/s/g/11", '{"n":-1,"leg":{"px":3}}');
  await ordo.call("POST", "/api/bus/publish", { topic: "Raw/s/g/1", payloadBase64: "AP8=" });

  await expect(page).toHaveURL(/filter=Q$/);
  await expect(topics(page)).toHaveText(["Q/s/g/9", "Q/s/g/10", "Q/s/g/11"]);
  await expect(page.getByRole("columnheader")).toHaveText(["topic", "sequence", "time", "application", "n", "leg.px", "leg.tags", "note"]);
  await expect(row(page, "Q/s/g/10").getByRole("gridcell")).toContainText(["http", "9007199254740993", "1.10", '[1,"a"]', markup]);
  await expect(field(page, "Q/s/g/10")).toHaveCSS("text-align", "right");
  await expectAccessible(page);

  await heading(page, "n").click();
  await expect(topics(page)).toHaveText(["Q/s/g/11", "Q/s/g/9", "Q/s/g/10"]);
  await page.keyboard.press("Enter");
  await expect(topics(page)).toHaveText(["Q/s/g/10", "Q/s/g/9", "Q/s/g/11"]);
  await expect(heading(page, "n")).toHaveAttribute("aria-sort", "descending");

  // A flash is too brief to wait for, so each is noted as it begins.
  const flashes = await grid(page).evaluateHandle((element) => {
    const seen: string[] = [];
    new MutationObserver((changes) => {
      for (const cell of changes.map(({ target }) => target as HTMLElement).filter(({ dataset }) => dataset.flash !== "over")) {
        seen.push(`${cell.textContent} ${getComputedStyle(cell).backgroundColor === "rgba(0, 0, 0, 0)" ? "unlit" : cell.dataset.flash}`);
      }
    }).observe(element, { subtree: true, attributeFilter: ["data-flash"] });
    return seen;
  });
  await ordo.publish("Q/s/g/9", '{"n":0}', { cacheMode: "DO_NOT_CACHE" });
  await ordo.publish("Q/s/g/11", '{"n":-2,"leg":{"px":4}}');
  await expect(field(page, "Q/s/g/11")).toHaveText("-2");
  await expect(field(page, "Q/s/g/9")).toHaveText("9007199254740992");
  await page.emulateMedia({ reducedMotion: "reduce" });
  await ordo.publish("Q/s/g/11", '{"n":-3,"leg":{"px":4}}');
  await expect(field(page, "Q/s/g/11")).toHaveText("-3");
  expect(await flashes.jsonValue()).toEqual(["-2 down", "4 up", "-3 unlit"]);

  await page.keyboard.press("/");
  await page.keyboard.type("IMG");
  await expect(topics(page)).toHaveText(["Q/s/g/10"]);
  await expect(page).toHaveURL(/sort=-payload.n&q=IMG/);
  await page.getByLabel("Search").fill("");
  await expect(topics(page)).toHaveCount(3);

  await page.getByLabel("Where").fill("payload.n >");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toBeVisible();
  await page.getByLabel("Where").fill("payload.n > 0");
  await page.keyboard.press("Enter");
  await expect(topics(page)).toHaveText(["Q/s/g/10", "Q/s/g/9"]);
  await ordo.publish("Q/s/g/10", { n: 0 });
  await expect(topics(page)).toHaveText(["Q/s/g/9"]);
  await ordo.call("POST", "/api/bus/void", { topic: "Q/s/g/9" });
  await expect(page.getByText("No value of Q is cached")).toBeVisible();

  await page.getByRole("link", { name: "Raw 1" }).click();
  await expect(field(page, "Raw/s/g/1")).toHaveText("2 bytes 00 ff");
});

test("the keyboard moves, copies, resizes and opens, and the cursor stays with its topic", async ({ page, context, ordo }) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  const wide = Object.fromEntries(Array.from({ length: 210 }, (_, n) => [`f${n}`, n]));
  await ordo.call(
    "POST",
    "/api/bus/publish",
    Array.from({ length: 80 }, (_, n) => ({ topic: `W/s/g/#${n}`, payload: { n, ...wide } })),
  );
  await page.goto("/#/data?filter=W&sort=payload.n");
  await expect(grid(page)).toHaveAttribute("aria-rowcount", "81");
  await expect(page.getByText("Only the first 200 fields")).toBeVisible();
  expect(await page.getByRole("columnheader").count()).toBeLessThan(30);

  await grid(page).focus();
  for (const [key, text] of [
    ["Control+End", "198"],
    ["Home", "W/s/g/#79"],
    ["ArrowUp", "W/s/g/#78"],
    ["Control+Home", "W/s/g/#0"],
    ["PageDown", /#2\d$/],
    ["PageUp", "W/s/g/#0"],
    ["ArrowDown", "W/s/g/#1"],
  ] as const) {
    await page.keyboard.press(key);
    await expect(cursor(page)).toHaveText(text);
    await expect(cursor(page)).toBeInViewport({ ratio: 0.9 });
  }
  await ordo.publish("W/s/g/#1", { n: 1000 });
  await expect(row(page, "W/s/g/#1")).toHaveAttribute("aria-rowindex", "81");
  await expect(grid(page)).toHaveAttribute("aria-activedescendant", (await topics(page).last().getAttribute("id")) ?? "");
  await page.keyboard.press("Control+c");
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe("W/s/g/#1");

  const box = (await heading(page, "topic").boundingBox()) ?? { x: 0, y: 0, width: 0 };
  await page.mouse.move(box.x + box.width - 4, box.y + 10);
  await page.mouse.down();
  await page.mouse.move(box.x + box.width + 46, box.y + 10);
  await page.mouse.up();
  await page.keyboard.press("Shift+ArrowRight");
  await expect(heading(page, "topic")).toHaveCSS("width", `${box.width + 50 + 24}px`);

  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(/sort=payload.n&topic=W\/s\/g\/%231$/);
  await expect(page.locator(".panel")).toContainText('"n": 1000');
  await page.keyboard.press("Escape");
  await expect(page.locator(".panel")).toBeHidden();
  await expect(grid(page)).toBeFocused();
  await ordo.call("POST", "/api/bus/void", { topic: "W/s/g/#1" });
  await expect(cursor(page)).toHaveText("W/s/g/#79");
});

test("an edit keeps types, digits and its row, and shows each answer", async ({ page, ordo }) => {
  await ordo.publish("L/s/g/a", '{"max":1,"a.b":"x","a":{"b":1.10}}', { editable: true });
  await ordo.publish("L/s/g/b", { max: 2 });
  await ordo.call("POST", "/api/bus/publish", { topic: "L/s/g/c", payload: { max: 3 }, header: { editable: true }, serverEdits: false });
  await page.goto("/#/data?filter=L&sort=payload.max");
  await expect(field(page, "L/s/g/a")).toHaveAttribute("aria-readonly", "false");
  await expect(field(page, "L/s/g/b")).toHaveAttribute("aria-readonly", "true");

  await field(page, "L/s/g/a", 1).dblclick();
  await page.keyboard.type("0");
  await ordo.publish("L/s/g/b", { max: 0 });
  await expect(topics(page)).toHaveText(["L/s/g/b", "L/s/g/a", "L/s/g/c"]);
  await page.keyboard.type("07\n");
  await expect(answer(page)).toContainText("Accepted");
  await expect(field(page, "L/s/g/a", 1)).toHaveText("007");
  await expect(answer(page)).toContainText(`as #${await row(page, "L/s/g/a").getByRole("gridcell").first().innerText()}.`);

  await page.keyboard.press("ArrowLeft");
  await page.keyboard.press("F2");
  await type(page, "many");
  await expect(page.getByText("This field is a number")).toBeVisible();
  await type(page, "18446744073709551615");
  await expect(topics(page)).toHaveText(["L/s/g/b", "L/s/g/c", "L/s/g/a"]);
  expect(await stored(ordo, "L/s/g/a")).toBe('{"max":18446744073709551615,"a.b":"007","a":{"b":1.10}}');

  await expect(answer(page)).toContainText("Accepted");
  await page.keyboard.press("F2");
  await ordo.publish("L/s/g/a", { max: -5 }, { editable: true });
  await expect(page.getByText("this edit would conflict")).toBeVisible();
  await type(page, "6");
  await expect(field(page, "L/s/g/a")).toContainText("Conflict");
  expect(await stored(ordo, "L/s/g/a")).toBe('{"max":-5}');
  await page.keyboard.press("Escape");
  await expect(field(page, "L/s/g/a")).toHaveText("-5");

  // The owner's time to answer is set here, so that the test neither waits for it nor races it.
  let timeoutMs = 60_000;
  await page.route("**/api/bus/edit", (route) => route.continue({ postData: { ...route.request().postDataJSON(), timeoutMs } }));
  const asked = page.waitForRequest("**/api/bus/edit");
  await field(page, "L/s/g/c").dblclick();
  await type(page, "30");
  await expect(field(page, "L/s/g/c")).toHaveAttribute("data-edit", "pending");
  await asked;
  await ordo.call("POST", "/api/bus/edits/answer", { id: await nextEditId(ordo), accept: false, reason: "over the desk's limit" });
  await expect(field(page, "L/s/g/c")).toContainText(/^3Rejected.*ver the desk's limit/);
  await expectAccessible(page);

  const askedAgain = page.waitForRequest("**/api/bus/edit");
  await page.keyboard.press("F2");
  await type(page, "40");
  await askedAgain;
  await page.getByRole("link", { name: "Runs" }).click();
  await expect(grid(page)).toBeHidden();
  await ordo.call("POST", "/api/bus/edits/answer", { id: await nextEditId(ordo), accept: false, reason: "still too high" });
  await expect(page.getByText(/^Rejected.*till too high.*L\/s\/g\/c/)).toBeVisible();
  await page.goBack();
  await expect(field(page, "L/s/g/c")).toHaveAttribute("aria-readonly", "false");

  timeoutMs = 1;
  await field(page, "L/s/g/c").click();
  await page.keyboard.press("F2");
  await type(page, "31");
  await expect(field(page, "L/s/g/c")).toContainText("Timed out");

  await page.keyboard.press("F2");
  await ordo.call("POST", "/api/bus/void", { topic: "L/s/g/c" });
  await expect(page.getByText("has left the grid")).toBeVisible();
  await expect(grid(page)).toBeFocused();

  await signIn(page, await ordo.makeKey("desk", "VIEWER"), "?again#/data?filter=L");
  await expect(grid(page)).toHaveAttribute("aria-readonly", "false");
  await field(page, "L/s/g/a").click();
  await page.keyboard.press("F2");
  await expect(page.getByText("Editing takes a key with the role OPERATOR")).toBeVisible();
});

async function nextEditId(ordo: Ordo) {
  const { body } = await fetch(`${ordo.url}/api/bus/edits`);
  let text = "";
  for await (const part of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const data = /event: edit\ndata: (.*)\n/.exec((text += part))?.[1];
    if (data) return JSON.parse(data).id;
  }
}

test.describe("in Tokyo", () => {
  test.use({ timezoneId: "Asia/Tokyo" });

  test("the past is marked, read-only, shared as one instant, and exported", async ({ page, ordo }) => {
    const first = await ordo.publish("P/s/g/a", '{"n":-1.50,"=x":"=1+1","id":9007199254740993}', { editable: true });
    await page.goto("/#/data?filter=P");
    await expect(field(page, "P/s/g/a")).toHaveText("-1.50");
    const between = new Date();
    await expect.poll(() => Date.now()).toBeGreaterThan(between.getTime());
    await ordo.publish("P/s/g/a", { n: 2 }, { editable: true });
    await ordo.publish("P/s/g/b", { n: 3 });
    await expect(topics(page)).toHaveCount(2);

    await page.getByLabel("As of").fill(new Date(between.getTime() + 9 * 3_600_000).toISOString().replace("T", " ").replace("Z", ""));
    await page.keyboard.press("Enter");
    await expect(page.getByText("This is the past")).toBeVisible();
    expect(page.url()).toContain(`asOf=${between.toISOString()}`);
    await expect(topics(page)).toHaveText(["P/s/g/a"]);
    await expect(field(page, "P/s/g/a")).toHaveAttribute("aria-readonly", "true");
    await expectAccessible(page);

    const download = page.waitForEvent("download");
    await page.getByRole("button", { name: "Export CSV" }).click();
    expect(readFileSync(await (await download).path(), "utf8").replace(/"20.*?Z"/, "TIME")).toBe(
      `\uFEFF"topic","sequence","time","application","n","'=x","id"\r\n"P/s/g/a",${first},TIME,"http",-1.50,"'=1+1","'9007199254740993"\r\n`,
    );

    await page.getByRole("slider").press("Home");
    await expect(page.getByText("No value of P was cached")).toBeVisible();
    await page.getByLabel("As of").fill("999");
    await page.keyboard.press("Enter");
    await expect(page.getByRole("alert")).toContainText("does not exist yet");
    await expect(page.getByRole("button", { name: "Export CSV" })).toBeDisabled();
    await page.getByRole("button", { name: "Back to live" }).click();
    await expect(field(page, "P/s/g/a")).toHaveText("2");
    await expect(field(page, "P/s/g/a")).toHaveAttribute("aria-readonly", "false");
  });
});

test.describe("with a small cache", () => {
  test.use({ serveFlags: ["--sync", "always", "--set", "cache.max-bytes=1048576"] });

  test("it resumes after a restart, drops what is evicted, and starts again on another bus", async ({ page, ordo }) => {
    await ordo.publish("R/s/g/kept", { n: 1 }, { cacheMode: "CACHE_FOREVER" });
    await ordo.publish("R/s/g/evicted", { n: 1 });
    await page.goto("/#/data?filter=R");
    await expect(topics(page)).toHaveCount(2);

    await ordo.kill();
    await expect(grid(page)).toHaveAttribute("data-stale");
    await expect(page.getByText("These rows are stale")).toBeVisible();
    await ordo.start();
    await ordo.publish("R/s/g/kept", { n: 2 }, { cacheMode: "CACHE_FOREVER" });
    await expect(field(page, "R/s/g/kept")).toHaveText("2");
    await expect(grid(page)).not.toHaveAttribute("data-stale");
    await expect(topics(page)).toHaveCount(2);
    await expect(page.getByText("started again from a snapshot")).toBeHidden();

    for (const id of [1, 2, 3]) await ordo.publish(`Big/s/g/${id}`, { text: "x".repeat(500_000) });
    await expect(topics(page)).toHaveText(["R/s/g/kept"]);

    await ordo.kill();
    const other = new Ordo();
    other.address = ordo.address;
    try {
      await (await other.start()).publish("R/s/g/new", { n: 3 });
      await expect(page.getByText("started again from a snapshot")).toBeVisible();
      await expect(topics(page)).toHaveText(["R/s/g/new"]);
    } finally {
      await other.close();
    }
  });
});

test("100,000 rows and a burst of updates end in the right order, in a small document", async ({ page, ordo }) => {
  test.slow();
  const patiently = { timeout: 240_000 }; // a busy machine draws only some hundreds of rows a second
  const values = Array.from({ length: 100_000 }, (_, id) => id);
  const publish = (ids: number[]) =>
    ordo.call(
      "POST",
      "/api/bus/publish",
      ids.map((id) => ({ topic: `B/s/g/${id}`, payload: { n: values[id] } })),
    );
  const ids = [...values];
  for (let from = 0; from < ids.length; from += 10_000) await publish(ids.slice(from, from + 10_000));
  await page.goto("/#/data?filter=B&sort=-payload.n");
  await expect(grid(page)).toHaveAttribute("aria-rowcount", "100001", patiently);

  // 7,919 is prime, so each update has a topic and a value of its own.
  for (let from = 0; from < 20_000; from += 2000) {
    const changed = ids.slice(from, from + 2000).map((n) => (n * 7919) % 100_000);
    for (const id of changed) values[id] = id % 2 ? 200_000 - id : -1 - id;
    await publish(changed);
  }
  await ordo.call("POST", "/api/bus/void", { topic: "B/s/g/0" });
  await expect(grid(page)).toHaveAttribute("aria-rowcount", "100000", patiently);

  const expected = ids.slice(1).sort((a, b) => (values[b] ?? 0) - (values[a] ?? 0));
  for (const index of [0, 33_333, 66_666, 99_998]) {
    await grid(page).evaluate((element, top) => element.scrollTo({ top }), index * 28);
    await expect(page.locator(`[aria-rowindex="${index + 2}"] [role=rowheader]`)).toHaveText(`B/s/g/${expected[index]}`);
    const drawn = await page
      .locator(".grid-row")
      .evaluateAll((rows) =>
        rows.map((row) => [Number(row.ariaRowIndex) - 2, row.firstChild?.textContent, row.lastChild?.textContent] as const),
      );
    expect(drawn).toEqual(drawn.map(([at]) => [at, `B/s/g/${expected[at]}`, String(values[expected[at] ?? 0])]));
    expect(await page.locator("*").count()).toBeLessThan(1000);
  }
});
