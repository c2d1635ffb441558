import { hasCode, OrdoError } from "./error.js";
import { type Encoded, numbered } from "./outgoing.js";
import { randomId, type Servers } from "./servers.js";

const mostCalls = 65_536;
const mostCharacters = 64 << 20;
// A character is at most three bytes, so this fits the server's usual limit of 1 MiB.
const requestCharacters = 256 << 10;
// The server remembers a publisher's last request for an hour.
const rememberedMs = 55 * 60_000;

interface Waiting {
  /** Messages, or else a task that takes its turn among them. */
  work: Encoded[] | (() => Promise<unknown>);
  /** It may share a request with its neighbours. */
  joins: boolean;
  /** It has the condition `ifSequence: 0`, which a void can make true again. */
  needsAbsence?: boolean;
  resolve: (result: unknown) => void;
  reject: (error: unknown) => void;
}

/**
 * Stores messages in the order of the calls, each once.
 *
 * One numbered request is in flight. The server knows a repeat of it, and refuses it once a later one is stored.
 */
export class Publisher {
  readonly #servers: Servers;
  readonly #id = randomId();
  #number = 0;
  /** The latest applicationSequenceNumber. */
  #lastNumbered?: bigint;
  /** It begins with the calls that are in flight. */
  readonly #queue: Waiting[] = [];
  #characters = 0;
  /** How many calls may share a request. It is halved to find the one that the server refuses. */
  #window = mostCalls;
  #draining?: Promise<void>;

  constructor(servers: Servers) {
    this.#servers = servers;
  }

  /** Returns the first message's sequence number. Only a single message with no condition may join others. */
  store(messages: Encoded[], joins: boolean, needsAbsence: boolean): Promise<number> {
    return this.#enqueue(messages, joins, needsAbsence) as Promise<number>;
  }

  /** Runs a task after all earlier calls, and before any later one. */
  inTurn<T>(task: () => Promise<T>): Promise<T> {
    return this.#enqueue(task, false) as Promise<T>;
  }

  /** Waits until all earlier calls have their answers, good or bad, or the signal aborts. */
  async settled(signal?: AbortSignal): Promise<void> {
    if (!this.#draining || signal?.aborted) return;
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      signal?.addEventListener("abort", wake);
      this.#queue.push({ work: () => Promise.resolve(), joins: false, resolve: wake, reject: wake });
    });
  }

  #enqueue(work: Waiting["work"], joins: boolean, needsAbsence?: boolean): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.#queue.length >= mostCalls || this.#characters >= mostCharacters) {
        const cause = `${this.#queue.length} calls with ${this.#characters} characters are unanswered, so this one was not sent`;
        throw new OrdoError({ code: "limit-reached", cause, mend: "await earlier calls before making more" });
      }
      this.#queue.push({ work, joins, needsAbsence, resolve, reject });
      this.#characters += sizeOf(work);
      this.#draining ??= this.#drain();
    });
  }

  async #drain(): Promise<void> {
    await Promise.resolve(); // so that calls made together go together
    for (let first; (first = this.#queue[0]);) {
      const count = this.#countJoining();
      try {
        if (Array.isArray(first.work)) {
          const sequenceNumber = await this.#send(this.#queue.slice(0, count));
          this.#take(count).forEach((call, i) => call.resolve(sequenceNumber + i));
          this.#window = Math.min(this.#window * 2, mostCalls);
        } else {
          first.resolve(await first.work());
          this.#take(1);
        }
      } catch (error) {
        this.#fail(count, error);
      }
    }
    this.#draining = undefined;
  }

  #countJoining(): number {
    let [count, characters] = [0, 0];
    for (const { work, joins } of this.#queue) {
      characters += sizeOf(work);
      if (!joins || count === this.#window || characters > requestCharacters) break;
      count++;
    }
    return count || 1;
  }

  /** The number on the application's last stored message. */
  async lastStored(signal?: AbortSignal): Promise<bigint> {
    const { text } = await this.#servers.call({ method: "GET", path: "/api/bus/application", signal });
    const last = /"lastApplicationSequenceNumber":(\d+)/.exec(text)?.[1];
    if (last) return BigInt(last);
    throw new OrdoError({ code: "protocol", cause: "the answer is not Ordo's", mend: "check the address, and any proxy" });
  }

  async #send(calls: Waiting[]): Promise<number> {
    const texts: string[] = [];
    for (const { work } of calls) {
      for (const message of work as Encoded[]) {
        message.number ||= BigInt.asUintN(64, (this.#lastNumbered ?? (await this.lastStored())) + 1n);
        this.#lastNumbered = message.number;
        texts.push(numbered(message));
      }
    }
    const { text } = await this.#servers.call({
      method: "POST",
      path: "/api/bus/publish",
      headers: { "Content-Type": "application/json", "Idempotency-Key": this.#id, "Ordo-Request-Number": String(++this.#number) },
      body: `[${texts.join()}]`,
      repeat: { withinMs: rememberedMs, settledBy: (refusal) => faultsTheMessages(refusal, calls) },
    });
    const first = /"first":(\d+)/.exec(text)?.[1];
    if (first) return Number(first);
    throw new OrdoError({ code: "outcome-unknown", cause: "the answer is not Ordo's", mend: "check the address, and any proxy" });
  }

  #fail(count: number, error: unknown): void {
    // With no place, these are about the key or the server's load, and not about a message.
    const atGate = error instanceof OrdoError && !error.at && [401, 403, 429].includes(error.status ?? 0);
    const outage = hasCode(error, "unavailable", "outcome-unknown") || (atGate && error.status === 429);
    if (count > 1 && !outage && !atGate) {
      this.#window = Math.ceil(count / 2);
      return;
    }
    for (const call of this.#take(count)) call.reject(error);
    if (outage) {
      // Each of the others would otherwise wait out a timeout of its own.
      const cause = `it was not sent, since an earlier call failed: ${error.reason}`;
      const unsent = new OrdoError({ code: "unavailable", cause, mend: "send it again" });
      for (const call of this.#take(this.#queue.length)) call.reject(unsent);
    }
  }

  #take(count: number): Waiting[] {
    const calls = this.#queue.splice(0, count);
    for (const { work } of calls) this.#characters -= sizeOf(work);
    return calls;
  }
}

function sizeOf(work: Waiting["work"]): number {
  const numberCharacters = 50;
  return Array.isArray(work) ? work.reduce((sum, { text }) => sum + text.length + numberCharacters, 0) : 0;
}

/**
 * These refusals show that no earlier attempt was stored, and one that is still on its way would meet the same.
 * A revoked key is refused before the server looks, and a full disk may have room a moment later.
 */
function faultsTheMessages({ code, at }: OrdoError, calls: Waiting[]): boolean {
  if (code === "conflict") return !calls.some((call) => call.needsAbsence);
  return ["invalid-topic", "invalid-message"].includes(code) || (["usage", "forbidden"].includes(code) && /^body/.test(at ?? ""));
}
