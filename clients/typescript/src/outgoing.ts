import { checkOptions, usage } from "./error.js";
import { writeJson } from "./json.js";
import type { CacheMode, Message } from "./message.js";
import { traceOf } from "./trace.js";

const carried = [
  "id",
  "correlationId",
  "expiration",
  "priority",
  "replyTo",
  "formatIndicator",
  "traceId",
  "traceparent",
  "tracestate",
] as const;

export interface PublishOptions extends Pick<Message, (typeof carried)[number]> {
  /** Stores it only if the topic's cached value has this sequence number, or if there is none and this is 0. */
  ifSequence?: number;
  cacheMode?: CacheMode;
  /** Lets others ask for changes to the value. */
  editable?: boolean;
  /** What led to it. A message also gives its trace, unless `traceId` or `traceparent` is set. */
  cause?: Message<unknown> | number;
  /** What else it was made from. */
  inputs?: readonly (Message<unknown> | number)[];
  /** Free labels: a JSON object. */
  metadata?: object;
  timestamp?: Date | string;
  /** The publisher's own count. By default one more than the last. */
  applicationSequenceNumber?: bigint | number;
  /** By default the time of the call, to the millisecond. */
  publicationNanoTime?: bigint;
}

/** A value or a void. */
export type BatchItem = PublishOptions & { topic: string } & ({ payload: unknown; void?: false } | { payload?: undefined; void: true });

const known = new Set([
  ...["topic", "payload", "void", "ifSequence", "cacheMode", "editable", "cause", "inputs", "metadata", "timestamp"],
  ...["applicationSequenceNumber", "publicationNanoTime", ...carried],
]);

/** A message that has yet to be numbered. */
export interface Encoded {
  /** Its JSON from just after the number, which is the first field of the header. */
  text: string;
  /** The applicationSequenceNumber that the caller gave, or 0. */
  number: bigint;
}

/** Returns the message as /api/bus/publish takes it. */
export function numbered({ text, number }: Encoded): string {
  return `{"header":{"applicationSequenceNumber":${number},${text}`;
}

export function encode(item: BatchItem, serverEdits: boolean): Encoded {
  checkOptions(item, known);
  const {
    topic,
    payload,
    void: voided,
    cause,
    inputs,
    cacheMode,
    editable,
    applicationSequenceNumber = 0n,
    publicationNanoTime,
    ...rest
  } = item;
  const causeSequenceNumber = cause === undefined ? undefined : numberOf(cause, "cause");
  const time = publicationNanoTime === undefined ? BigInt(Date.now()) * 1_000_000n : writeJson(publicationNanoTime, "publicationNanoTime");
  const usual = (voided ?? cacheMode ?? editable ?? causeSequenceNumber) === undefined;
  const header = usual ? "}" : `,${writeJson({ voided, cacheMode, editable, causeSequenceNumber }, "header").slice(1)}`;
  const form: Record<string, unknown> = { topic, ...rest };
  if (editable) form.serverEdits = serverEdits;
  if (inputs) {
    const numbers = new Set(inputs.map((input) => numberOf(input, "inputs")));
    form.inputs = [...numbers].filter((number) => number !== causeSequenceNumber).sort((a, b) => a - b);
  }
  if (typeof cause === "object" && !rest.traceId && !rest.traceparent) {
    Object.assign(form, { traceId: cause.traceId ?? traceOf(cause.header), traceparent: cause.traceparent, tracestate: cause.tracestate });
  }
  const open = `"publicationNanoTime":${time}${header},${writeJson(form, "").slice(1, -1)}`;
  if (typeof topic !== "string") throw usage("topic", "it is not a string", "write it as Type/source/group/id");
  const number = ownNumber(applicationSequenceNumber);
  if (payload instanceof Uint8Array) return { text: `${open},"payloadBase64":"${toBase64(payload)}"}`, number };
  return { text: voided && payload === undefined ? `${open}}` : `${open},"payload":${writeJson(payload, "payload")}}`, number };
}

function ownNumber(given: bigint | number): bigint {
  const number = Number.isSafeInteger(given) ? BigInt(given) : given;
  if (typeof number === "bigint" && number === BigInt.asUintN(64, number)) return number;
  throw usage("applicationSequenceNumber", `it is ${given}`, "give an integer from 1 up");
}

function numberOf(earlier: Message<unknown> | number, at: string): number {
  const number = typeof earlier === "number" ? earlier : (earlier as Partial<Message> | null)?.header?.sequenceNumber;
  if (number === undefined || !Number.isSafeInteger(number) || number < 1) {
    throw usage(at, "it names no message", "give one that came from the bus, or its sequence number");
  }
  return number;
}

function toBase64(bytes: Uint8Array): string {
  const step = 8192; // each byte is an argument, and those are limited
  let binary = "";
  for (let i = 0; i < bytes.length; i += step) binary += String.fromCharCode(...bytes.subarray(i, i + step));
  return btoa(binary);
}
