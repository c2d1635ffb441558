import { type Json, mayHoldBigint, parseJson } from "./json.js";
import { endOfValue } from "./scan.js";

export type CacheMode = "CACHE" | "CACHE_FOREVER" | "DO_NOT_CACHE";

/** Times are nanoseconds since the Unix epoch. */
export interface Header {
  sequenceNumber: number;
  sequencerNanoTime: bigint;
  relayNanoTime: bigint;
  messageType: "CACHED" | "LIVE";
  applicationId: number;
  applicationName: string;
  applicationSequenceNumber: bigint;
  publicationNanoTime: bigint;
  voided: boolean;
  editable: boolean;
  cacheMode: CacheMode;
  payloadSchemaId: number;
  payloadTemplateId: number;
  topicSource: string;
  topicGroup: string;
  topicId: string;
  causeSequenceNumber?: number;
}

/** A message from the bus. `P` is the reader's word for the payload's type, and is not checked. */
export interface Message<P = Json> {
  topic: string;
  header: Header;
  /** Absent if the payload is bytes, and on most voids. */
  payload?: P;
  /** The payload's JSON exactly as it is stored. */
  payloadText?: string;
  /** A payload that is not JSON. */
  payloadBytes?: Uint8Array;
  /** Earlier messages that the publisher used beside the cause. */
  inputs?: number[];

  id?: string;
  traceId?: string;
  traceparent?: string;
  tracestate?: string;
  correlationId?: string;
  timestamp?: string;
  metadata?: Record<string, Json>;
  sequenceId?: string;
  /** The place in a split group. The place in the bus order is in the header. */
  sequenceNumber?: number;
  sequenceSize?: number;
  expiration?: number | bigint;
  priority?: number;
  replyTo?: string;
  formatIndicator?: string;
  retryCount?: number;
  controlMessage?: boolean;
  origDest?: string;
  failureReason?: string;
  exceptionDetail?: string;

  workflowId?: string;
  sourceNodeId?: string;
  sourcePort?: string;
  messageHistory?: string[];
}

const payloadKey = ',"payload":';
const metadataKey = ',"metadata":';
// A quote inside a string is escaped, so no string can pass for one of these keys.
const wideFields =
  /"sequencerNanoTime":(-?\d+),"relayNanoTime":(-?\d+),.*?"applicationSequenceNumber":(\d+),"publicationNanoTime":(-?\d+),/s;

/** Reads what the server's message.AppendJSON writes: the header first, and the payload last. */
export function messageFrom<P>(text: string): Message<P> {
  let cut = text.indexOf(payloadKey);
  // Before the payload, only the metadata has keys of a user's choosing.
  const metadata = cut < 0 ? -1 : text.slice(0, cut).indexOf(metadataKey);
  if (metadata >= 0) cut = text.indexOf(payloadKey, endOfValue(text, metadata + metadataKey.length));

  const head = cut < 0 ? text : `${text.slice(0, cut)}}`;
  const wide = wideFields.exec(head);
  if (!wide) throw new SyntaxError("a message has no header");
  const parse = mayHoldBigint(head.slice(wide.index + wide[0].length)) ? parseJson : JSON.parse;
  const message = parse(head) as unknown as Message<P> & { payloadBase64?: string };
  const { header } = message;
  header.sequencerNanoTime = BigInt(wide[1] as string);
  header.relayNanoTime = BigInt(wide[2] as string);
  header.applicationSequenceNumber = BigInt(wide[3] as string);
  header.publicationNanoTime = BigInt(wide[4] as string);

  if (cut >= 0) {
    // A bare slice would keep alive the whole batch that the message came in. Joining copies it.
    message.payloadText = ` ${text.slice(cut + payloadKey.length, -1)}`.slice(1);
    message.payload = parseJson(message.payloadText) as P;
  } else if (message.payloadBase64 !== undefined) {
    message.payloadBytes = fromBase64(message.payloadBase64);
    delete message.payloadBase64;
  }
  return message;
}

function fromBase64(text: string): Uint8Array {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}
