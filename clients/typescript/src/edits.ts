import { checkOptions, hasCode, type OrdoError } from "./error.js";
import { type Json, parseJson, rawJson, writeJson } from "./json.js";
import type { Publisher } from "./publisher.js";
import { members } from "./scan.js";
import { type Call, randomId, type Servers, traceHeaders } from "./servers.js";
import { follow, type Reader } from "./stream.js";
import { Bell } from "./waiting.js";

export interface EditOptions {
  /** The sequence number of the value that the asker saw. By default, whichever is there now. */
  version?: number;
  /** How long the value's publisher has to answer: 5 s by default, and at most 5 minutes. */
  timeoutMs?: number;
  /** The asker's span. The request and the new value are then in its trace. */
  traceparent?: string;
  tracestate?: string;
  /** Ends the wait. The edit may still take effect. */
  signal?: AbortSignal;
}

/** An edit as the value's publisher gets it. One that is neither accepted nor rejected times out. */
export interface EditRequest<P = Json> {
  topic: string;
  /** The sequence number of `current`. */
  version: number;
  current: P;
  /** `current` with the patch applied. */
  proposed: P;
  patch: Json;
  /** The application that asks. */
  requester: string;
  /** The request's own, which becomes the new value's cause. */
  sequenceNumber: number;
  timeoutMs: number;
  traceparent?: string;
  tracestate?: string;
  /** Stores this payload, by default the exact text of `proposed`, and returns its sequence number. */
  accept: (payload?: unknown) => Promise<number>;
  /** Tells the asker why the value stays as it is. */
  reject: (reason: string) => Promise<void>;
}

const mostCharacters = 32 << 20;

// The server keeps an edit's outcome for ten minutes, and answers a repeat with it.
const repeat = { withinMs: 9 * 60_000, settledBy: (refusal: OrdoError) => hasCode(refusal, "conflict", "rejected", "timed-out") };

async function post(servers: Servers, path: string, body: object, more: Partial<Call>): Promise<number> {
  const { text } = await servers.call({ method: "POST", path, body: writeJson(body, ""), repeat, ...more });
  return (JSON.parse(text) as { sequenceNumber: number }).sequenceNumber;
}

export async function edit(servers: Servers, publisher: Publisher, topic: string, patch: unknown, options: EditOptions): Promise<number> {
  checkOptions(options, new Set(["version", "timeoutMs", "traceparent", "tracestate", "signal"]));
  const { version, timeoutMs, signal } = options;
  const body = { id: randomId(), topic, version, timeoutMs, patch: rawJson(writeJson(patch, "patch")) };
  await publisher.settled(signal);
  return post(servers, "/api/bus/edit", body, { headers: traceHeaders(options), workMs: timeoutMs || 5000, signal });
}

export async function handleEdits<P>(
  servers: Servers,
  publisher: Publisher,
  handler: (request: EditRequest<P>) => unknown,
  ending: AbortController,
  onConnection: Reader["onConnection"],
): Promise<void> {
  const bell = new Bell();
  let offers: string[] = [];
  let full = false;
  let answered: string | undefined;
  let following = true;

  const reader: Reader = {
    path: "/api/bus/edits",
    onConnection,
    prepare: async () => {
      // What a lost connection was offered is offered again, perhaps to another instance.
      if (!full) offers = [];
      await bell.until(() => offers.length === 0 || ending.signal.aborted);
      full = false;
      return {};
    },
    take: (event, _id, data) => {
      if (event === "edit") offers.push(data);
      bell.ring();
    },
    wantsBreak: () => (full = offers.reduce((sum, offer) => sum + offer.length, 0) > mostCharacters),
  };
  ending.signal.addEventListener("abort", () => bell.ring());
  const stream = follow(servers, reader, ending.signal);
  void stream.catch(() => undefined).then(() => ((following = false), bell.ring()));

  try {
    for (;;) {
      await bell.until(() => offers.length > 0 || !following);
      const text = offers.shift();
      if (text === undefined || !following || ending.signal.aborted) return await stream;
      bell.ring();
      const { id, ...offer } = parseJson(text) as unknown as Omit<EditRequest<P>, "accept" | "reject"> & { id: string };
      if (id === answered) continue; // offered again while the handler had it
      const answer = async (fields: object): Promise<number> => {
        await publisher.settled();
        const sequenceNumber = await post(servers, "/api/bus/edits/answer", { id, ...fields }, {});
        answered = id;
        return sequenceNumber;
      };
      let late: unknown;
      const noteLate = (error: unknown): never => {
        // With no place, "forbidden" is about the key, and not a value that is no longer editable.
        const locked = hasCode(error, "forbidden") && error.at === offer.topic;
        if (locked || hasCode(error, "conflict", "timed-out", "not-found", "rejected")) late = error;
        throw error;
      };
      try {
        await handler({
          ...offer,
          accept: async (payload = rawJson(members(text).get("proposed") as string)) =>
            answer({ accept: true, payload: rawJson(writeJson(payload, "payload")) }).catch(noteLate),
          reject: async (reason) => void (await answer({ accept: false, reason }).catch(noteLate)),
        });
      } catch (error) {
        // An answer that came too late is no fault of the handler's, and the asker has been told.
        if (late === undefined || error !== late) throw error;
      }
    }
  } finally {
    ending.abort();
  }
}
