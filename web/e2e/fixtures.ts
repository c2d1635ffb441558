import { test as base, expect, type Page } from "@playwright/test";
import axe from "axe-core";
import { chromium } from "./programs";
import { Ordo } from "./server";

export { expect, Ordo };

/** Text that would run, or load something, if a page took it for markup. */
export const markup = `<img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`;

export const test = base.extend<{ serveFlags: string[]; ordo: Ordo; needsChromium: undefined }>({
  serveFlags: [[], { option: true }],
  needsChromium: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads what a fixture needs from this pattern
    async ({}, use, info) => {
      info.skip(!chromium, "There is no chromium on the PATH, and ORDOTEST_CHROMIUM names none.");
      await use(undefined);
    },
    { auto: true },
  ],
  ordo: async ({ serveFlags }, use) => {
    const ordo = await new Ordo(["serve", "--sync", "interval", ...serveFlags]).start();
    await use(ordo);
    await ordo.close();
  },
  baseURL: ({ ordo }, use) => use(ordo.url),
  // Every test also shows that its pages throw nothing, keep to the security policy and call no other host.
  page: async ({ page }, use) => {
    const faults: string[] = [];
    const checkHost = (url: string) => /^(blob:)?(http|ws):\/\/127\.0\.0\.1:/.test(url) || faults.push(`a request to ${url}`);
    page.on("request", (request) => checkHost(request.url()));
    page.on("websocket", (socket) => checkHost(socket.url()));
    page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
    page.on("console", (line) => /Content Security Policy|Trusted(HTML|Script| ?Type)/.test(line.text()) && faults.push(line.text()));
    await use(page);
    expect(faults).toEqual([]);
  },
});

/** Opens a page such as "#/health" with a key. */
export async function signIn(page: Page, key: string, link = "") {
  await page.goto(`/${link}`);
  await page.getByLabel("Key", { exact: true }).fill(key);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("navigation", { name: "Pages" })).toBeVisible();
}

/** Checks what the page shows now against WCAG 2 A and AA. */
export async function expectAccessible(page: Page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate<axe.AxeResults>(`axe.run({ runOnly: ["wcag2a", "wcag2aa"], resultTypes: ["violations"] })`);
  expect(violations.map((v) => `${v.id}: ${v.nodes[0]?.html} ${v.nodes[0]?.failureSummary}`)).toEqual([]);
}
