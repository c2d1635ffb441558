import { openSocket } from "#socket";
import { OrdoError, type Problem } from "./error.js";
import { type Query, type Servers, targetOf } from "./servers.js";
import { backOffMs, sleep } from "./waiting.js";

export interface ConnectionState {
  connected: boolean;
  /** Why it is not. */
  error?: OrdoError;
}

/** What a stream's events go to. */
export interface Reader {
  path: string;
  /** Waits until the reader wants more, and says from where. */
  prepare: () => Promise<Query>;
  take: (event: string, id: string | undefined, data: string) => void;
  /** Asked after each batch. A browser's WebSocket cannot be held back, so it is closed, and `prepare` is called again. */
  wantsBreak: () => boolean;
  onConnection?: (state: ConnectionState) => void;
}

// The server sends something about once a second.
const silentSeconds = 10;
const eventStart = /^\{"event":"([^"]+)"(?:,"id":"([^"]+)")?,"data":/;

/** Feeds a reader over one connection after another. It returns when the signal aborts, and throws what a retry will not mend. */
export async function follow(servers: Servers, reader: Reader, signal: AbortSignal): Promise<void> {
  const failures = new Map<string, OrdoError>();
  let tries = 0;
  let refusal: { error: OrdoError; lastTry: number } | undefined;
  let connected: boolean | undefined;
  const report = (state: ConnectionState): void => {
    if (connected !== state.connected) reader.onConnection?.(state);
    connected = state.connected;
  };
  const onHeard = (): void => {
    [tries, refusal, servers.known] = [0, undefined, true];
    failures.clear();
    report({ connected: true });
  };

  try {
    for (;;) {
      let server = servers.current;
      let error: OrdoError | undefined;
      try {
        const query = { ...(await reader.prepare()), application: servers.application, batch: true };
        signal.throwIfAborted();
        error = await connect(servers, (server = servers.current), query, reader, signal, onHeard);
      } catch (thrown) {
        if (!(thrown instanceof OrdoError) || thrown.code !== "unavailable") throw thrown;
        error = thrown;
      }
      signal.throwIfAborted();
      if (!error) continue;

      tries++;
      failures.set(server, error);
      servers.leave(server);
      // A refusal is believed once every address has had another try: another may have the position, or this one was only just starting.
      if (error.code !== "unavailable") refusal ??= { error, lastTry: tries + servers.addresses.length };
      if (refusal && tries >= refusal.lastTry) throw refusal.error;
      if (!servers.known && tries >= servers.addresses.length) throw servers.unavailable(failures);
      if (!refusal) report({ connected: false, error });
      if (tries % servers.addresses.length === 0) await sleep(backOffMs(tries / servers.addresses.length), signal);
    }
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof OrdoError) reader.onConnection?.({ connected: false, error });
    throw error;
  }
}

/** Reads one connection to its end. It returns why that came, or nothing if the reader wanted it. */
async function connect(
  servers: Servers,
  server: string,
  query: Query,
  reader: Reader,
  signal: AbortSignal,
  onHeard: () => void,
): Promise<OrdoError | undefined> {
  const lost = (cause: string, mend?: string): OrdoError => new OrdoError({ code: "unavailable", at: server, cause, mend });
  const url = server.replace(/^http/, "ws") + targetOf(reader.path, query);
  const protocols = servers.key ? ["ordo.v1", `ordo.key.${servers.key}`] : ["ordo.v1"];
  let heard = false;

  const ending = await new Promise<OrdoError | "closed" | undefined>((resolve, reject) => {
    let over = false;
    const end = (why?: OrdoError | "closed"): void => {
      over = true;
      clearInterval(watchdog);
      signal.removeEventListener("abort", onAbort);
      drop();
      resolve(why);
    };
    const onAbort = (): void => end();
    const onText = (text: string): void => {
      quietSeconds = 0;
      try {
        for (const line of text.split("\n")) {
          if (over) return;
          const [start, event, id] = eventStart.exec(line) ?? [];
          if (!start || !event)
            throw new OrdoError({ code: "protocol", at: server, cause: "the stream is not Ordo's", mend: "check the address" });
          const data = line.slice(start.length, -1);
          if (event === "problem") {
            const error = new OrdoError(JSON.parse(data) as Problem);
            if (error.code === "unavailable" || error.code === "position-lost") return end(error);
            throw error;
          }
          reader.take(event, id, data);
          if (!heard) onHeard();
          heard = true;
        }
        if (reader.wantsBreak()) end();
      } catch (error) {
        reject(error instanceof Error ? error : new Error(String(error)));
        end();
      }
    };
    const drop = openSocket(url, protocols, onText, (tooLarge) => {
      // Another connection would meet it again.
      const problem = { code: "too-large", at: server, cause: "an event is over 256 MiB", mend: "leave its topic out of the filters" };
      if (tooLarge) reject(new OrdoError(problem));
      end("closed");
    });
    // Ticks are counted, and not time, so that a busy or sleeping page does not blame the server.
    let quietSeconds = 0;
    const watchdog = setInterval(() => ++quietSeconds > silentSeconds && end(lost(`it was silent for ${silentSeconds} s`)), 1000);
    signal.addEventListener("abort", onAbort);
  });
  if (ending !== "closed") return ending;
  if (heard) return lost("the connection was lost");

  // A browser hides why a handshake failed, and the same request without the upgrade shows it.
  const outcome = await servers.ask(server, { method: "GET", path: reader.path, query, signal, headersOnly: true }, silentSeconds * 1000);
  if (!("error" in outcome)) return lost("it answers requests, but no WebSocket opened; a proxy may be in the way");
  return outcome.passing ? lost(outcome.error.reason, outcome.error.status ? undefined : outcome.error.mend) : outcome.error;
}
