import { execFile, spawn } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import ts from "typescript";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { all, clientOf, Server } from "./server.js";

const run = promisify(execFile);
const root = fileURLToPath(new URL("../../..", import.meta.url));
const source = join(root, "clients/typescript");

/** A project outside the checkout, with the packed package installed. */
const project = mkdtempSync(join(tmpdir(), "ordo-project-"));
const installed = join(project, "node_modules/@ordo-bus/client");
afterAll(() => rmSync(project, { recursive: true }));

beforeAll(async () => {
  await run("npm", ["pack", "--offline", "--no-update-notifier", "--pack-destination", project], { cwd: source });
  const { version, dependencies } = JSON.parse(readFileSync(join(source, "package.json"), "utf8"));
  mkdirSync(installed, { recursive: true });
  await run("tar", ["-xzf", join(project, `ordo-bus-client-${version}.tgz`), "--strip-components=1", "-C", installed]);
  for (const name of Object.keys(dependencies))
    cpSync(join(root, "node_modules", name), join(project, "node_modules", name), { recursive: true });
}, 120_000);

test("the packed package runs the first example of the manual and of the README in plain Node", async () => {
  for (const page of [join(root, "docs/typescript.md"), join(installed, "README.md")]) {
    const example = /```js\n(.*?)```/s.exec(readFileSync(page, "utf8"))?.[1] as string;
    const server = await Server.start();
    expect(example).toContain("127.0.0.1:9858");
    writeFileSync(join(project, "example.mjs"), example.replace("127.0.0.1:9858", server.address));
    const { stdout } = await run(process.execPath, ["example.mjs"], { cwd: project, env: {} });
    expect(stdout).toBe("Quote/ebs/fx/EUR/USD { bid: 1.0841 }\n");
  }
});

test("the price alerts run over TLS and a restart, and a client that does not trust the server is told how to", async () => {
  const [cert, key] = [join(project, "cert.pem"), join(project, "key.pem")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ordo -addext subjectAltName=IP:127.0.0.1";
  await run("openssl", [...request.split(" "), "-keyout", key, "-out", cert]);
  const server = await Server.start(`tls.cert-file=${cert}`, `tls.key-file=${key}`);
  const address = `https://${server.address}`;

  const stranger = clientOf({ address });
  for (const call of [() => stranger.publish("T/s/g/a", 1), () => all(stranger.subscribe("T"))]) {
    await expect(call()).rejects.toMatchObject({ code: "unavailable", mend: expect.stringContaining("NODE_EXTRA_CA_CERTS") });
  }
  await expect(clientOf(server).publish("T/s/g/a", 1)).rejects.toThrow("https://");

  const example = readFileSync(join(root, "examples/price-alerts/alerts.mts"), "utf8");
  writeFileSync(join(project, "alerts.mjs"), ts.transpile(example, { target: ts.ScriptTarget.ES2022, module: ts.ModuleKind.ES2022 }));
  const env = { ORDO_SERVER: address, NODE_EXTRA_CA_CERTS: cert };
  const alerts = spawn(process.execPath, ["alerts.mjs", "1.1"], { cwd: project, env, stdio: ["ignore", "ignore", "inherit"] });
  onTestFinished(() => void alerts.kill("SIGKILL"));
  const ordo = (...words: string[]) =>
    run(process.env.ORDOTEST_BINARY as string, words, { env: { ORDO_SERVER: server.address, ORDO_TLS_CA: cert }, timeout: 60_000 });
  const firstAlerts = async (count: number) =>
    (await ordo("sub", "Alert", "--from", "1", "--count", String(count))).stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));

  await ordo("pub", "Quote/ebs/fx/EUR/USD", '{"bid":1.12}');
  await firstAlerts(1);
  await server.restart();
  await ordo("pub", "Quote/ebs/fx/EUR/USD", '{"bid":1.13}');
  await ordo("pub", "Quote/ebs/fx/EUR/USD", '{"bid":1.09}');
  expect(await firstAlerts(2)).toMatchObject([{ payload: { bid: 1.12, limit: 1.1 } }, { header: { voided: true } }]);
});
