import type { Page } from "@playwright/test";
import { expect, expectAccessible, markup, test } from "./fixtures";

async function open(page: Page, topic: string) {
  await page.goto(`/#/data?${new URLSearchParams({ filter: topic.slice(0, topic.indexOf("/")), topic })}`);
  const panel = page.getByRole("complementary", { name: "Message" });
  const section = (name: string) => panel.getByRole("region", { name });
  return { panel, section, entries: section("History").getByRole("listitem") };
}

test("a row's panel has its message exactly, and its history with what changed", async ({ page, ordo, context }) => {
  const topic = "Order/web/eu/a/#%?..";
  const first = await ordo.publish(topic, `{"z":9007199254740992,"price":1.0,"old":true}`);
  const second = await ordo.publish(topic, `{"z":9007199254740993,"price":1.0,"__proto__":1}`);
  await ordo.publish(topic, { z: 0 }, { cacheMode: "DO_NOT_CACHE" });
  await ordo.call("POST", "/api/bus/void", { topic });
  const payload = `{"z":18446744073709551615,"2":1.50,"1":${JSON.stringify(markup)}}`;
  const header = `{"publicationNanoTime":1700000000123456789,"causeSequenceNumber":${first}}`;
  const rest = `"traceId":"t-1","metadata":{"n":9007199254740995,"far":1e999},"messageHistory":["in","out"]`;
  const { last } = await ordo.call("POST", "/api/bus/publish", `{"topic":"${topic}","header":${header},${rest},"payload":${payload}}`);

  const { panel, section, entries } = await open(page, topic);
  await expect(section("Payload")).toContainText(`"z": 18446744073709551615, "2": 1.50, "1": ${JSON.stringify(markup)}`);
  await expect(section("Header")).toContainText("publicationNanoTime2023-11-14 22:13:20.1231700000000123456789");
  await expect(section("Envelope")).toContainText("9007199254740995");
  await expect(section("Route")).toContainText("in → out");
  await expect(panel.getByRole("link", { name: "Why?" })).toHaveAttribute("href", `#/why/${last}`);
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await panel.getByRole("button", { name: "Copy the payload" }).click();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(payload);

  await expect(entries).toHaveText([
    /{"z":1844/,
    /Voided$/,
    /Not cachedz 9007199254740993 → 0/,
    /z 9007199254740992 → 9007199254740993__proto__ 1old true$/,
    /"old":true}$/,
  ]);
  await entries.nth(2).click();
  await page.keyboard.press("ArrowDown");
  await expect(section(`Changes since ${first}`)).toContainText("9007199254740992 → 9007199254740993");
  await expect(panel.getByRole("link", { name: "Why?" })).toHaveAttribute("href", `#/why/${second}`);
  await expectAccessible(page);
  await panel.getByRole("button", { name: "Grid as of this" }).click();
  await expect(page).toHaveURL(new RegExp(`asOf=${second}\\b`));
});

test("a history follows its topic, holds still once it is being read, and pages back", async ({ page, ordo }) => {
  const topic = "Tick/s/g/a";
  await ordo.call(
    "POST",
    "/api/bus/publish",
    Array.from({ length: 60 }, (_, n) => ({ topic, payload: { n } })),
  );
  const { panel, section, entries } = await open(page, topic);
  await expect(entries).toHaveCount(50);
  await expect(entries.last()).toContainText("n 9 → 10");
  await ordo.publish(topic, { n: 60 });
  await expect(entries.first()).toContainText("n 59 → 60");

  await panel.getByRole("button", { name: "Show older" }).click();
  await expect(entries).toHaveCount(61);
  await expect(section("History")).toContainText("That is the topic's first message.");
  await ordo.publish(topic, { n: 61 });
  await panel.getByRole("button", { name: "Show newer" }).click();
  await expect(entries.first()).toContainText("n 60 → 61");

  await page.mouse.move(0, 0);
  await ordo.call("POST", "/api/bus/void", { topic });
  await expect(entries.first()).toContainText("Voided");
  await expect(panel).toContainText("This topic has no value");
});

test.describe(() => {
  test.use({ serveFlags: ["--set", "journal.max-bytes=64KiB"] });

  test("what retention has taken is said, in a history and in a picture", async ({ page, ordo }) => {
    const gone = await ordo.publish("Rate/s/g/a", { n: 1 });
    await ordo.publish("Rate/s/g/a", { n: 2 }, { cause: gone });
    const oldest = async () => {
      await ordo.publish("Filler/s/g/a", { text: "x".repeat(100_000) });
      return (await ordo.call("GET", "/api/bus/status")).journal.oldest;
    };
    await expect.poll(oldest, { intervals: [20] }).toBeGreaterThan(gone + 4);
    const { panel, section, entries } = await open(page, "Rate/s/g/a");
    await expect(section("History")).toContainText("Retention has taken the journal up to message");
    await expect(entries).toHaveText([/{"n":2}/]);
    await panel.getByRole("link", { name: "Why?" }).click();
    await expect(page.getByRole("button", { name: `${gone} No longer retained` })).toBeVisible();
  });
});
