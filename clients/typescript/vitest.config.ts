import { defineConfig } from "vitest/config";

export default defineConfig({
  ssr: { resolve: { conditions: ["source", "node"] } },
  test: {
    // The tests mostly wait for servers, so two at once pay even on two cores.
    maxWorkers: 2,
    globalSetup: "test/binary.ts",
    testTimeout: 120_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 60_000, interval: 10 } },
  },
});
