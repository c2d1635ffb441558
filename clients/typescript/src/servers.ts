import { OrdoError, usage } from "./error.js";
import { type Answer, attempt, type Failure } from "./http.js";
import { backOffMs, sleep } from "./waiting.js";

type QueryValue = string | number | bigint | boolean | Date;

/** A list repeats its parameter. What is undefined is left out. */
export type Query = Record<string, QueryValue | readonly QueryValue[] | undefined>;

export interface Call {
  method: string;
  path: string;
  query?: Query;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  signal?: AbortSignal;
  /** How long an outage is ridden out. Each address is tried once in any case. */
  timeoutMs?: number;
  /** How long the server may rightly take over its answer. */
  workMs?: number;
  headersOnly?: boolean;
  /** Set if the server knows a repeat of this write. Any other write is not sent again once it may have arrived. */
  repeat?: {
    /** How long it is sure to know it. */
    withinMs: number;
    /** Whether this refusal of a repeat shows that an earlier, unanswered attempt has no effect either. */
    settledBy: (refusal: OrdoError) => boolean;
  };
}

export const defaultTimeoutMs = 30_000;

/** The addresses of one bus. Calls stay with whichever last served, and ride out an outage. */
export class Servers {
  readonly addresses: readonly string[];
  readonly key?: string;
  readonly application?: string;
  readonly timeoutMs: number;
  /** Whether any of them has ever answered. Until then, silence more likely means a wrong address than a restart. */
  known = false;
  #index = 0;
  #inTouch = false;
  readonly #headers: Record<string, string> = {};

  constructor(given: string | readonly string[], key: string | undefined, application: string | undefined, timeoutMs: number) {
    const addresses = typeof given === "string" ? given.split(",") : given;
    if (addresses.length === 0) throw usage("servers", "the list is empty", "give an address, such as 127.0.0.1:9858");
    this.addresses = addresses.map(baseOf);
    // What no header can carry is in no real key, so the server is left to refuse it.
    this.key = key?.trim().replace(/[^\w.~-]/g, "*");
    this.application = application || undefined;
    this.timeoutMs = checkTimeout(timeoutMs);
    if (this.key) this.#headers.Authorization = `Bearer ${this.key}`;
    if (application) this.#headers["Ordo-Application"] = encodeURIComponent(application);
  }

  get current(): string {
    return this.addresses[this.#index] as string;
  }

  /** Moves on from a server that has failed, unless another call already has. */
  leave(server: string): void {
    if (server !== this.current) return;
    this.#index = (this.#index + 1) % this.addresses.length;
    this.#inTouch = false;
  }

  /** Makes one attempt at one server. */
  async ask(server: string, call: Call, silenceMs: number): Promise<Answer | Failure> {
    const { method, body, signal, headersOnly } = call;
    const headers = { ...this.#headers, ...call.headers };
    const outcome = await attempt(server, targetOf(call.path, call.query), { method, headers, body, signal, headersOnly, silenceMs });
    if (!("error" in outcome) || outcome.error.status !== undefined) {
      this.known = true;
      this.#inTouch ||= server === this.current;
    }
    return outcome;
  }

  /** A write that fails with any code but `outcome-unknown` has had no effect. */
  async call(call: Call): Promise<Answer> {
    targetOf(call.path, call.query); // a bad one is refused even while no server answers
    const reads = call.method === "GET" || call.method === "HEAD";
    const timeoutMs = checkTimeout(call.timeoutMs ?? this.timeoutMs);
    const failures = new Map<string, OrdoError>();
    let patienceMs = timeoutMs === 0 ? defaultTimeoutMs : this.addresses.length > 1 ? 3000 : 10_000;
    let deadline = Infinity;
    let doubt: { error: OrdoError; forgottenAt: number } | undefined;
    let positionLost: OrdoError | undefined;

    for (let tries = 1; ; tries++) {
      const [server, began] = [this.current, Date.now()];
      const leftMs = timeoutMs ? Math.max(Math.min(timeoutMs, deadline - began), 1000) : defaultTimeoutMs;
      const silenceMs = Math.min(patienceMs, leftMs);
      const unreached = reads || this.#inTouch ? undefined : await this.#greet(server, call.signal, silenceMs);
      // This comes just before the send, since the machine may have slept through any wait.
      if (doubt && Date.now() >= doubt.forgottenAt) throw outcomeUnknown(doubt.error);
      const outcome = unreached ?? (await this.ask(server, call, (call.workMs ?? 0) + (reads || call.repeat ? silenceMs : 0)));
      if (!("error" in outcome)) return outcome;

      const { error } = outcome;
      deadline = Math.min(deadline, (outcome.silent ? began + (call.workMs ?? 0) : Date.now()) + timeoutMs);
      if (outcome.inDoubt && !reads) {
        if (!call.repeat) throw outcomeUnknown(error);
        doubt ??= { error, forgottenAt: began + call.repeat.withinMs };
      }
      // Another server may still have the position.
      if (error.code === "position-lost") positionLost = error;
      else if (!outcome.passing) throw doubt && !call.repeat?.settledBy(error) ? outcomeUnknown(error) : error;

      // What a server said is worth more than a refused connection.
      if (error.status !== undefined || failures.get(server)?.status === undefined) failures.set(server, error);
      if (outcome.silent) patienceMs *= 2;
      if (outcome.silent && reads && !this.known) await this.#greet(server, call.signal, 1000); // it may only be slow over this question
      if (!outcome.retryAfterMs) this.leave(server);
      const pauseMs = outcome.retryAfterMs || (tries % this.addresses.length ? 0 : backOffMs(tries / this.addresses.length));
      if (tries >= this.addresses.length && (positionLost || !this.known || Date.now() + pauseMs >= deadline)) {
        const last = positionLost ?? (outcome.retryAfterMs ? error : this.unavailable(failures));
        throw doubt ? outcomeUnknown(last) : last;
      }
      await sleep(pauseMs, call.signal);
    }
  }

  /** Finds a dead server with a request that changes nothing, so that a write is not left in doubt needlessly. */
  async #greet(server: string, signal: AbortSignal | undefined, silenceMs: number): Promise<Failure | undefined> {
    const outcome = await this.ask(server, { method: "GET", path: "/healthz", signal }, silenceMs);
    return "error" in outcome && outcome.passing ? { ...outcome, inDoubt: false } : undefined;
  }

  unavailable(failures: ReadonlyMap<string, OrdoError>): OrdoError {
    const cause = `no server is available: ${[...failures].map(([server, error]) => `${server} (${error.reason})`).join(", ")}`;
    const fromPage = "location" in globalThis ? ", and that http.allowed-hosts names this page's site" : "";
    const usual = this.known ? "try again when one is back" : `check the address, that \`ordo serve\` is running${fromPage}`;
    const mend = [...failures.values()].find((error) => error.mend && error.status === undefined)?.mend ?? usual;
    return new OrdoError({ code: "unavailable", cause, mend }, [...failures.values()].find((error) => error.status)?.status);
  }
}

function outcomeUnknown(last: OrdoError): OrdoError {
  if (last.code === "outcome-unknown") return last;
  const cause = `the request was sent and may have taken effect, but then: ${last.reason}`;
  return new OrdoError({ code: "outcome-unknown", cause, mend: "see whether it did before sending it again" });
}

function checkTimeout(ms: number): number {
  if (typeof ms !== "number" || !(ms >= 0)) throw usage("timeoutMs", `it is ${ms}`, "give 0 or more milliseconds, or Infinity");
  return ms;
}

function baseOf(address: string): string {
  try {
    const text = address.trim();
    const url = new URL(text.includes("://") ? text : `http://${text}`);
    if (!/:(\/\/|\d+(\/|$))/.test(text)) url.port = "9858";
    if (/^https?:$/.test(url.protocol) && !(url.username || url.password || url.search || url.hash)) {
      return url.origin + url.pathname.replace(/\/+$/, "");
    }
  } catch {
    // Refused below.
  }
  throw usage("servers", "an address cannot be read", "write each as HOST:PORT or https://HOST:PORT, and give a key as the option key");
}

export function targetOf(path: string, query: Query = {}): string {
  // A URL drops or resolves these, so an id that holds one would reach another route.
  if (!path.startsWith("/") || /[#\\\t\r\n]|^[^?]*\/(\.|%2e){1,2}(\/|\?| *$)/i.test(path)) {
    throw usage(
      "path",
      `${JSON.stringify(path)} is not a plain path`,
      "begin with /, percent-encode each id, and use no . or .. as a part",
    );
  }
  const parameters = new URLSearchParams();
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values ?? []].flat()) {
      if (value instanceof Date && Number.isNaN(value.getTime())) throw usage(name, "it is an invalid Date", "give a valid one");
      parameters.append(name, value instanceof Date ? value.toISOString() : String(value));
    }
  }
  const text = parameters.toString();
  return text ? `${path}${path.includes("?") ? "&" : "?"}${text}` : path;
}

/** 128 random bits. `crypto.randomUUID` is missing from a page that is served without TLS. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function traceHeaders({ traceparent, tracestate }: { traceparent?: string; tracestate?: string }): Record<string, string> {
  // An invalid one is ignored, here as by the server.
  return Object.fromEntries(
    Object.entries({ traceparent, tracestate }).filter((header): header is [string, string] => /^[ -~]+$/.test(header[1] ?? "")),
  );
}
