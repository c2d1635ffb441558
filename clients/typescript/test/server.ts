import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { Client, type ClientOptions, type Event, type Subscription } from "../src/index.js";

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "ordo-client-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

// Below the ports that the system hands out, so that none is taken between a kill and a restart. Each worker has its own.
const firstPort = 11_000 + (Number(process.env.VITEST_POOL_ID) % 8) * 1000;
let portsUsed = process.pid;

/** The real program on loopback, for the length of a test. */
export class Server {
  address = "";
  #process?: ChildProcess;

  private constructor(private readonly command: string[]) {
    onTestFinished(() => this.kill());
  }

  static start(...settings: string[]) {
    return new Server(["serve", "--data", join(temporaryFolder(), "data"), ...settings.flatMap((setting) => ["--set", setting])]).#begin();
  }

  relay() {
    return new Server(["relay", "--upstream", this.address]).#begin();
  }

  async #begin() {
    for (let tries = 1; ; tries++) {
      this.address = `127.0.0.1:${firstPort + (portsUsed++ % 1000)}`;
      try {
        return await this.start();
      } catch (error) {
        if (tries === 20) throw error; // it is not that the port was taken
      }
    }
  }

  /** Starts it again, on the same port and folder. */
  async start() {
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(ORDO|OTEL)_/.test(name)));
    const child = spawn(process.env.ORDOTEST_BINARY as string, [...this.command, "--listen", this.address], { env });
    this.#process = child;
    let log = "";
    child.stderr.on("data", (text) => (log = (log + text).slice(-4000)));
    for await (const line of createInterface(child.stdout)) if (line.startsWith("listening on ")) return this;
    throw new Error(`ordo did not start: ${log}`);
  }

  async kill() {
    const child = this.#process;
    if (child?.exitCode === null && child.signalCode === null) await Promise.all([once(child, "exit"), child.kill("SIGKILL")]);
  }

  async restart() {
    await this.kill();
    await this.start();
  }
}

export function clientOf(to: { address: string } | { address: string }[], options: ClientOptions = {}) {
  const client = new Client({ servers: [to].flat().map(({ address }) => address), timeoutMs: 60_000, ...options });
  onTestFinished(() => client.close());
  return client;
}

export async function all<T>(items: AsyncIterable<T>) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

export async function payloads(client: Client, filter: string) {
  return (await all(client.log(filter))).map((message) => message.payload);
}

export const range = (count: number) => Array.from({ length: count }, (_, i) => i);

/** Reads up to and including the first event that passes, and leaves the subscription open. */
export async function readUntil<P>(subscription: Subscription<P>, last: (event: Event<P>) => boolean) {
  const iterator = subscription[Symbol.asyncIterator]();
  const events: Event<P>[] = [];
  for (;;) {
    const { value, done } = await iterator.next();
    if (done) throw new Error("the subscription has ended");
    events.push(value);
    if (last(value)) return events;
  }
}

export const isSnapshot = (event: Event<unknown>) => event.kind === "snapshot";
export const carries = (payload: unknown) => (event: Event<unknown>) => event.kind === "message" && event.message.payload === payload;
export const messagesOf = <P>(events: Event<P>[]) => events.flatMap((event) => ("message" in event ? [event.message] : []));
