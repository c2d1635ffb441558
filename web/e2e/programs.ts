import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../..", import.meta.url));

export const chromium =
  process.env.ORDOTEST_CHROMIUM ??
  (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)))
    .find(existsSync);

// No name resolves, so the browser can reach only loopback.
export const chromiumFlags = [
  "--disable-gpu",
  "--disable-quic",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
];

/** Returns ORDOTEST_BINARY, or else builds one with the committed bundle. */
export function ordoBinary() {
  if (!process.env.ORDOTEST_BINARY) {
    const path = join(root, ".tools", "ordo");
    execFileSync("go", ["build", "-o", path, "./cmd/ordo"], { cwd: root, stdio: "inherit" });
    process.env.ORDOTEST_BINARY = path;
  }
  return process.env.ORDOTEST_BINARY;
}
