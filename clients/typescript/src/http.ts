import { OrdoError, type Problem } from "./error.js";
import { abortWith } from "./waiting.js";

export interface Answer {
  text: string;
  headers: Headers;
}

/** Why one attempt failed, and what may follow from that. */
export interface Failure {
  error: OrdoError;
  /** Another attempt may do better. */
  passing: boolean;
  /** The request may have taken effect. */
  inDoubt: boolean;
  silent?: boolean;
  retryAfterMs?: number;
}

export interface Attempt {
  method: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
  signal?: AbortSignal;
  /** How long the server may send nothing. */
  silenceMs: number;
  /** Leaves a good answer's body unread, as that of a stream must be. */
  headersOnly?: boolean;
}

const longestTimerMs = 2 ** 31 - 1;

/** Makes one request. It throws only if the signal aborts. */
export async function attempt(
  server: string,
  target: string,
  { silenceMs, headersOnly, signal, ...init }: Attempt,
): Promise<Answer | Failure> {
  const controller = new AbortController();
  const release = abortWith(controller, signal);
  const watch = () => setTimeout(() => controller.abort(), Math.min(silenceMs, longestTimerMs));
  let timer = watch();
  try {
    const response = await fetch(server + target, { ...init, body: init.body as BodyInit, redirect: "manual", signal: controller.signal });
    let text = "";
    if (response.ok && headersOnly) {
      controller.abort();
    } else if (response.body) {
      const [reader, decoder] = [response.body.getReader(), new TextDecoder()];
      for (let chunk; !(chunk = await reader.read()).done;) {
        clearTimeout(timer);
        timer = watch();
        text += decoder.decode(chunk.value, { stream: true });
      }
    }
    return response.ok ? { text, headers: response.headers } : refusal(server, response, text);
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof RangeError) {
      const problem = {
        code: "too-large",
        at: target,
        cause: "the answer is longer than a string can be",
        mend: "ask for less, or subscribe",
      };
      return { error: new OrdoError(problem), passing: false, inDoubt: true };
    }
    const silent = controller.signal.aborted;
    // Node says why. A browser does not, so there any request may have arrived.
    const detail = ((error as Error).cause ?? error) as Error & { code?: string; syscall?: string; reason?: string };
    const mend = handshakeMend(String(detail.code));
    const unsent = detail.syscall === "connect" || detail.syscall === "getaddrinfo" || detail.code === "ECONNREFUSED" || Boolean(mend);
    const cause = silent ? `it was silent for ${Math.round(silenceMs)} ms` : detail.reason || detail.message || String(detail.code);
    return { error: new OrdoError({ code: "unavailable", at: server, cause, mend }), passing: true, inDoubt: !unsent, silent };
  } finally {
    clearTimeout(timer);
    release();
  }
}

/** Says what to do about a TLS handshake that has failed with one of Node's codes. */
function handshakeMend(code: string): string | undefined {
  if (/^(CERT_|UNABLE_TO_)|SELF_SIGNED|ALTNAME_INVALID/.test(code)) {
    return "name its authority's PEM file in NODE_EXTRA_CA_CERTS, and use a name that its certificate holds";
  }
  return /^ERR_SSL_(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG)$/.test(code) ? "check that the server speaks TLS" : undefined;
}

function refusal(server: string, { status, headers }: Response, text: string): Failure {
  const problem = problemIn(headers, text);
  if (!problem) {
    const gateway = status === 502 || status === 503 || status === 504;
    const cause = `the answer has the status ${status}, and is not Ordo's`;
    const error = new OrdoError(
      {
        code: gateway ? "unavailable" : "protocol",
        at: server,
        cause,
        mend: "check the address, any proxy, and whether it needs https://",
      },
      status,
    );
    return { error, passing: gateway, inDoubt: status >= 500 };
  }
  const retryAfterMs = status === 429 ? Number(headers.get("Retry-After")) * 1000 : 0;
  const inDoubt = status === 500 || problem.code === "outcome-unknown";
  return { error: new OrdoError(problem, status), passing: status === 503 || retryAfterMs > 0, inDoubt, retryAfterMs };
}

function problemIn(headers: Headers, text: string): Problem | undefined {
  try {
    const header = headers.get("Ordo-Problem");
    const [first, ...others] = header
      ? [JSON.parse(decodeURIComponent(header)) as Problem]
      : (JSON.parse(text) as { problems: Problem[] }).problems;
    if (typeof first?.code !== "string") return undefined;
    if (others.length === 0) return first;
    return { code: first.code, cause: [first, ...others].map((problem) => new OrdoError(problem).message).join("\n") };
  } catch {
    return undefined;
  }
}
