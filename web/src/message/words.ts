import type { Message } from "@ordo-bus/client";
import { formatBytes } from "../format";
import type { Tone } from "../ui";
import { jsonText } from "./jsonText";

/** What a message says, on one line. */
export interface Gist {
  title: string;
  text: string;
  tone: Tone;
  /** The text is the payload itself, and not words about it. */
  verbatim?: boolean;
}

export interface DeadLetter {
  id: string;
  sessionId: string;
  workflowId: string;
  nodeId: string;
  error: string;
  attempts: number;
}

export interface Edit {
  topic: string;
  requester: string;
  patch: unknown;
  accepted?: boolean;
  refusal?: { cause: string };
}

export function typeOf(topic: string): string {
  return topic.slice(0, topic.indexOf("/"));
}

// Only Ordo can publish under these types, so their payloads can be believed.
function ownPayload(message: Message | undefined, type: string): unknown {
  return message && typeOf(message.topic) === type && !message.header.voided ? message.payload : undefined;
}

export const deadLetterOf = (message?: Message): DeadLetter | undefined => ownPayload(message, "ordo.dead") as DeadLetter | undefined;
export const editOf = (message?: Message): Edit | undefined => ownPayload(message, "ordo.edit") as Edit | undefined;

/** Cuts text that may be megabytes to what a line could show. */
export function brief(text: string, most = 200): string {
  return text.length > most ? `${text.slice(0, most)}…` : text;
}

export function gistOf(message: Message): Gist {
  const [title, dead, edit] = [message.topic, deadLetterOf(message), editOf(message)];
  if (dead) return { title: `Dead letter at ${dead.nodeId}`, text: brief(dead.error.replace(/^java\.[\w.]+: /, "")), tone: "bad" };
  if (edit?.accepted) return { title: "Edit accepted", text: edit.topic, tone: "good" };
  if (edit?.refusal) return { title: "Edit refused", text: brief(edit.refusal.cause), tone: "bad" };
  if (edit) return { title: `Edit asked for by ${edit.requester}`, text: brief(jsonText(edit.patch)), tone: "violet", verbatim: true };
  if (message.header.voided) return { title, text: "Voided: it left the cache", tone: "warn" };
  if (message.payloadText === undefined) return { title, text: `${formatBytes(sizeOf(message))}, not JSON`, tone: "neutral" };
  return { title, text: brief(message.payloadText), tone: "neutral", verbatim: true };
}

/** About how many bytes a message's payload has. */
export function sizeOf(message?: Message): number {
  return (message?.payloadText ?? message?.payloadBytes)?.length ?? 0;
}
