import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { Server, temporaryFolder } from "./server.js";

const run = promisify(execFile);
const root = fileURLToPath(new URL("../../..", import.meta.url));
const source = join(root, "clients/typescript");

test("the packed package runs the first example of the manual and of the README in plain Node", async () => {
  const project = temporaryFolder();
  const installed = join(project, "node_modules/@ordo-bus/client");
  await run("npm", ["pack", "--offline", "--no-update-notifier", "--pack-destination", project], { cwd: source });
  const { version, dependencies } = JSON.parse(readFileSync(join(source, "package.json"), "utf8"));
  mkdirSync(installed, { recursive: true });
  await run("tar", ["-xzf", join(project, `ordo-bus-client-${version}.tgz`), "--strip-components=1", "-C", installed]);
  for (const name of Object.keys(dependencies))
    cpSync(join(root, "node_modules", name), join(project, "node_modules", name), { recursive: true });

  for (const page of [join(root, "docs/typescript.md"), join(installed, "README.md")]) {
    const example = /```js\n(.*?)```/s.exec(readFileSync(page, "utf8"))?.[1] as string;
    const server = await Server.start();
    expect(example).toContain("127.0.0.1:9858");
    writeFileSync(join(project, "example.mjs"), example.replace("127.0.0.1:9858", server.address));
    const { stdout } = await run(process.execPath, ["example.mjs"], { cwd: project, env: {} });
    expect(stdout).toBe("Quote/ebs/fx/EUR/USD { bid: 1.0841 }\n");
  }
});
