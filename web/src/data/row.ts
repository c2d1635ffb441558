import type { Message } from "@ordo-bus/client";
import { detached } from "./fields";
import { natural } from "./order";

/** What the grid keeps of a topic's value. A change makes a new row. */
export interface Row {
  readonly topic: string;
  /** The topic in the form that sorts. */
  readonly tie: string;
  readonly sequence: number;
  readonly nanoTime: bigint;
  readonly application: string;
  readonly editable: boolean;
  /** As fields.ts reads it. */
  readonly payload: string;
}

export const largestPayload = 1 << 20;

export function rowOf(message: Message, before?: Row): Row {
  const { sequenceNumber, sequencerNanoTime, applicationName, editable } = message.header;
  return {
    topic: before?.topic ?? detached(message.topic),
    tie: before?.tie ?? natural(message.topic),
    sequence: sequenceNumber,
    nanoTime: sequencerNanoTime,
    application: before?.application === applicationName ? before.application : detached(applicationName),
    editable,
    payload: payloadOf(message),
  };
}

const hexDigits = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

function payloadOf({ payloadText, payloadBytes }: Message): string {
  const size = (payloadText ?? payloadBytes)?.length ?? 0;
  if (size > largestPayload) return `!${size}`;
  return payloadBytes ? `x${Array.from(payloadBytes, (byte) => hexDigits[byte]).join("")}` : detached(payloadText ?? "");
}
