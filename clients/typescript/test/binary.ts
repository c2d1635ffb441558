import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Builds the server once, unless ORDOTEST_BINARY names one. */
export default function setup() {
  if (process.env.ORDOTEST_BINARY) return;
  const folder = mkdtempSync(join(tmpdir(), "ordo-binary-"));
  process.env.ORDOTEST_BINARY = join(folder, "ordo");
  execFileSync("go", ["build", "-o", process.env.ORDOTEST_BINARY, "./cmd/ordo"], {
    cwd: new URL("../../..", import.meta.url),
    stdio: "inherit",
  });
  return () => rmSync(folder, { recursive: true });
}
