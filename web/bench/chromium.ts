import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { chromium, chromiumFlags } from "../e2e/programs";

/** Chromium over its bare DevTools pipe. Playwright has every socket message copied to itself, and keeps every tab visible. */
export class Chromium {
  private readonly folder = mkdtempSync(join(tmpdir(), "ordo-bench-"));
  private readonly process: ChildProcess;
  private readonly waiting = new Map<number, (line: string) => void>();
  private lastId = 0;
  private tab?: { targetId: string; sessionId: string };

  constructor() {
    if (!chromium) throw new Error("There is no chromium on the PATH, and ORDOTEST_CHROMIUM names none.");
    const flags = ["--headless", "--no-first-run", "--disable-background-networking", "--disable-component-update"];
    if (process.getuid?.() === 0) flags.push("--no-sandbox"); // it will not start as root otherwise
    this.process = spawn(chromium, [...flags, ...chromiumFlags, "--remote-debugging-pipe", `--user-data-dir=${this.folder}`], {
      stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
    });
    let rest = "";
    (this.process.stdio[4] as Readable).setEncoding("utf8").on("data", (text: string) => {
      const lines = (rest + text).split("\0");
      rest = lines.pop() ?? "";
      for (const line of lines) this.waiting.get(JSON.parse(line).id)?.(line);
    });
  }

  /** Sends a command to the tab, or with a null session to the browser. */
  async send(method: string, params = {}, session: string | null | undefined = this.tab?.sessionId) {
    const id = ++this.lastId;
    (this.process.stdio[3] as Writable).write(`${JSON.stringify({ id, method, params, sessionId: session ?? undefined })}\0`);
    const { result, error } = JSON.parse(await new Promise((resolve) => this.waiting.set(id, resolve)));
    this.waiting.delete(id);
    if (error || result.exceptionDetails) throw new Error(`${method}: ${JSON.stringify(error ?? result.exceptionDetails)}`);
    return result;
  }

  async openTab() {
    const { targetId } = await this.send("Target.createTarget", { url: "about:blank" }, null);
    const { sessionId } = await this.send("Target.attachToTarget", { targetId, flatten: true }, null);
    this.tab = { targetId, sessionId };
    await this.send("Emulation.setDeviceMetricsOverride", { width: 1440, height: 900, deviceScaleFactor: 1, mobile: false });
  }

  /** Puts another tab in front while the work runs. */
  async whileHidden<T>(work: () => Promise<T>) {
    const cover = await this.send("Target.createTarget", { url: "about:blank" }, null);
    const result = await work();
    if (!(await this.run(() => document.hidden, null))) throw new Error("The tab was not hidden.");
    await this.send("Target.closeTarget", cover, null);
    await this.send("Target.activateTarget", { targetId: this.tab?.targetId }, null);
    return result;
  }

  /** Runs a function in the tab. It can use nothing from outside itself. */
  async run<In, Out>(work: (input: In) => Out, input: In): Promise<Awaited<Out>> {
    const expression = `(${work})(${JSON.stringify(input)})`;
    return (await this.send("Runtime.evaluate", { expression, awaitPromise: true, returnByValue: true })).result.value;
  }

  async close() {
    await Promise.all([once(this.process, "exit"), this.process.kill()]);
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 10 });
  }
}
