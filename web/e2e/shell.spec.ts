import { expect, expectAccessible, Ordo, signIn, test } from "./fixtures";

test("a shared link outlasts signing in, and a revoked key ends the session", async ({ page, ordo }) => {
  const key = await ordo.makeKey("desk", "VIEWER");
  await page.goto("/#/health?minutes=5");
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
  await expect(page.getByRole("alert")).toBeHidden();
  await expectAccessible(page);
  const field = page.getByLabel("Key", { exact: true });
  await field.fill("ordo_wrong");
  await field.press("Enter");
  await expect(page.getByRole("alert")).toContainText("key");

  await field.fill(` ${key} `);
  await field.press("Enter");
  await expect(page.getByRole("button", { name: "5 min", exact: true })).toHaveAttribute("aria-pressed", "true");
  await expect(page.getByText("VIEWER", { exact: true })).toBeVisible();
  await page.reload();
  await expect(page.getByText("desk", { exact: true })).toBeVisible();
  expect(page.url()).not.toContain(key);
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain(key);

  await ordo.call("DELETE", "/api/bus/keys/desk");
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
  expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain(key);

  await signIn(page, ordo.key, "#/health");
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Key", { exact: true }).fill(await ordo.makeKey("narrow", "OPERATOR", { sessions: ["one"] }));
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("reaches only its workflow sessions");
  await page.getByRole("button", { name: "Use another key" }).click();
  await expect(field).toBeVisible();
});

test("the keyboard reaches every page, the theme is kept, and a lost server shows", async ({ page, ordo }) => {
  await page.emulateMedia({ colorScheme: "dark" });
  await page.goto("/#/nowhere");
  await expect(page.getByText("no such page")).toBeVisible();
  for (const [letter, title] of Object.entries({
    w: "Workflows",
    r: "Runs",
    a: "Approvals",
    l: "Dead letters",
    d: "Live data",
    h: "Health",
  })) {
    await page.keyboard.type(`g${letter}`);
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(title);
  }
  await page.keyboard.press("?");
  await expect(page.getByRole("dialog", { name: "Keyboard shortcuts" })).toBeVisible();
  await page.keyboard.press("Escape");
  await expect(page.getByRole("dialog")).toBeHidden();

  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
  await expectAccessible(page);
  await page.getByRole("button", { name: "Use the light theme" }).click();
  await page.reload();
  await expect(page.getByRole("button", { name: "Use the dark theme" })).toBeVisible();
  await expect(page.locator("html")).toHaveCSS("color-scheme", "light");

  await ordo.kill();
  await expect(page.getByRole("alert")).toContainText("Reconnecting");
  await ordo.start();
  const latest = await ordo.publish("Quote/ebs/fx/EUR", { bid: 1 });
  await expect(page.getByRole("alert")).toBeHidden();
  await expect(page.getByRole("group", { name: "Latest message" })).toContainText(String(latest));
});

test("the browser refuses markup, inline scripts and other origins", async ({ context, ordo }) => {
  const other = await new Ordo().start();
  try {
    const page = await context.newPage(); // the usual one fails its test on a violation
    await page.goto(ordo.url);
    const outcomes = await page.evaluate(async (elsewhere) => {
      const attempts = [
        () => (document.body.innerHTML = "<b>text</b>"),
        () => (document.createElement("script").text = "1"),
        () => fetch(`${elsewhere}/healthz`, { mode: "no-cors" }),
        () => fetch("/healthz"),
      ];
      return (await Promise.allSettled(attempts.map(async (attempt) => attempt()))).map(({ status }) => status);
    }, other.url);
    expect(outcomes).toEqual(["rejected", "rejected", "rejected", "fulfilled"]);
  } finally {
    await other.close();
  }
});
