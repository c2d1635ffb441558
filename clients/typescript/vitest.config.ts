import { defineConfig } from "vitest/config";

export default defineConfig({
  ssr: { resolve: { conditions: ["source", "node"] } },
  test: { globalSetup: "test/binary.ts", testTimeout: 120_000, hookTimeout: 60_000, expect: { poll: { timeout: 60_000, interval: 10 } } },
});
