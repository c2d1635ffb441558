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
  applicationSequenceNumber?: bigint | number;
  publicationNanoTime?: bigint;
}

/** A value or a void. */
export type BatchItem = PublishOptions & { topic: string } & ({ payload: unknown; void?: false } | { payload?: undefined; void: true });

const known = new Set([
  ...["topic", "payload", "void", "ifSequence", "cacheMode", "editable", "cause", "inputs", "metadata", "timestamp"],
  ...["applicationSequenceNumber", "publicationNanoTime", ...carried],
]);

/** Returns the message as /api/bus/publish takes it. */
export function encode(item: BatchItem, serverEdits: boolean): string {
  checkOptions(item, known);
  const {
    topic,
    payload,
    void: voided,
    cause,
    inputs,
    cacheMode,
    editable,
    applicationSequenceNumber,
    publicationNanoTime,
    ...rest
  } = item;
  const causeSequenceNumber = cause === undefined ? undefined : numberOf(cause, "cause");
  const form: Record<string, unknown> = { topic, ...rest };
  const header = { voided, cacheMode, editable, causeSequenceNumber, applicationSequenceNumber, publicationNanoTime };
  if (Object.values(header).some((field) => field !== undefined)) form.header = header;
  if (editable) form.serverEdits = serverEdits;
  if (inputs) {
    const numbers = new Set(inputs.map((input) => numberOf(input, "inputs")));
    form.inputs = [...numbers].filter((number) => number !== causeSequenceNumber).sort((a, b) => a - b);
  }
  if (typeof cause === "object" && !rest.traceId && !rest.traceparent) {
    Object.assign(form, { traceId: cause.traceId ?? traceOf(cause.header), traceparent: cause.traceparent, tracestate: cause.tracestate });
  }
  const open = writeJson(form, "").slice(0, -1);
  if (typeof topic !== "string") throw usage("topic", "it is not a string", "write it as Type/source/group/id");
  if (payload instanceof Uint8Array) return `${open},"payloadBase64":"${toBase64(payload)}"}`;
  return voided && payload === undefined ? `${open}}` : `${open},"payload":${writeJson(payload, "payload")}}`;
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
