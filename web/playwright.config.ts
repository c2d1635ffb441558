import { defineConfig } from "@playwright/test";
import { chromium, chromiumFlags } from "./e2e/programs";

export default defineConfig({
  testDir: "e2e",
  globalSetup: "./e2e/setup.ts",
  forbidOnly: Boolean(process.env.CI),
  workers: 1,
  reporter: "list",
  // These bound a failure; no test depends on how fast the machine is.
  timeout: 120_000,
  expect: { timeout: 30_000 },
  use: {
    viewport: { width: 1440, height: 900 },
    locale: "en-GB",
    timezoneId: "UTC",
    launchOptions: { executablePath: chromium, args: chromiumFlags },
  },
});
