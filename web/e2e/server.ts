import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { ordoBinary, root } from "./programs";

let portsUsed = process.pid * 31;

/** A real server in a process of its own, on loopback. */
export class Ordo {
  address = "";
  /** Sent with every call from the test. The first key made becomes it. */
  key = "";
  private process?: ChildProcess;
  private readonly folder = mkdtempSync(join(tmpdir(), "ordo-console-"));

  constructor(private readonly command = ["serve", "--sync", "interval"]) {}

  get url() {
    return `http://${this.address}`;
  }

  /** Starts it, or starts it again on the same port and folder. */
  async start() {
    if (this.address) return this.launch();
    for (let tries = 1; ; tries++) {
      // Below the ports that the system hands out, so that none is taken between a kill and a restart.
      this.address = `127.0.0.1:${20_000 + (portsUsed++ % 10_000)}`;
      try {
        return await this.launch();
      } catch (error) {
        if (tries === 10) throw error;
      }
    }
  }

  private async launch() {
    const data = this.command[0] === "serve" ? ["--data", join(this.folder, "data")] : [];
    const child = spawn(ordoBinary(), [...this.command, ...data, "--listen", this.address], { env: this.environment() });
    this.process = child;
    let log = "";
    child.stderr.on("data", (text) => (log = (log + text).slice(-4000)));
    for await (const line of createInterface(child.stdout)) if (line.startsWith("listening on ")) return this;
    throw new Error(`ordo did not start: ${log}`);
  }

  async kill(signal: NodeJS.Signals = "SIGKILL") {
    const child = this.process;
    if (child && child.exitCode === null && child.signalCode === null) await Promise.all([once(child, "exit"), child.kill(signal)]);
  }

  async close() {
    await this.kill();
    rmSync(this.folder, { recursive: true, force: true });
  }

  /** Runs a command in the project's root, and returns what it printed. */
  async run(...command: string[]) {
    const options = { cwd: root, env: { ...this.environment(), ORDO_SERVER: this.address }, maxBuffer: 1 << 28 };
    return (await promisify(execFile)(ordoBinary(), command, options)).stdout;
  }

  /** A body that is text goes as it is, which keeps the digits of large numbers. */
  async call(method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    const response = await fetch(this.url + path, {
      method,
      headers: { Connection: "close", ...(this.key && { Authorization: `Bearer ${this.key}` }), ...headers },
      body: body === undefined || typeof body === "string" ? body : JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text ? JSON.parse(text) : undefined;
  }

  /** Returns the sequence number. The query may have editable, cacheMode, cause and so on. */
  async publish(topic: string, payload: unknown, query: Record<string, string | number | boolean> = {}): Promise<number> {
    const parameters = new URLSearchParams(Object.entries({ topic, ...query }).map(([name, value]) => [name, String(value)]));
    return (await this.call("POST", `/api/bus/publish?${parameters}`, payload)).last;
  }

  apply(workflowFile: string | object) {
    return this.call("POST", "/api/bus/apply", workflowFile);
  }

  /** Returns a new key's secret. The first call also makes an ADMIN key for the test itself. */
  async makeKey(name: string, role: string, more: object = {}): Promise<string> {
    this.key ||= (await this.call("POST", "/api/bus/keys", { name: "admin" })).key;
    return (await this.call("POST", "/api/bus/keys", { name, role, ...more })).key;
  }

  private environment() {
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("ORDO_"));
    return { ...Object.fromEntries(inherited), ...(this.key && { ORDO_KEY: this.key }) };
  }
}
