import type { Client } from "@ordo-bus/client";
import type { Query } from "../api";
import { formatCount, plural } from "../format";
import { sentence } from "../ui";
import type { WorkflowName } from "../workflows/graph";

export interface Letter extends WorkflowName {
  id: string;
  executionId?: string;
  nodeId: string;
  error: string;
  attempts: number;
  message?: { payload?: unknown };
  /** In place of a message that nests too deeply. */
  messageText?: string;
  sequenceNumber: number;
  causeSequenceNumber?: number;
  time: string;
}

export interface Letters {
  letters: Letter[];
  next?: number;
  through: number;
}

export type Verb = "redrive" | "drop";

interface Decided {
  count: number;
  left?: number;
  refused?: number;
  problems?: { cause: string; mend?: string }[];
}

export interface Outcome {
  words: string;
  /** Every letter that was picked has gone. */
  whole: boolean;
}

/** Redrives or drops letters, for as long as the server makes headway. picks has a through, so no letter is taken twice. */
export async function decide(client: Client, verb: Verb, picks: Query): Promise<Outcome> {
  let count = 0;
  let last: Decided;
  do {
    last = await client.request<Decided>("POST", `/api/bus/dead/${verb}`, { query: picks });
    count += last.count;
  } while (last.left && last.count > 0);
  const { left = 0, refused = 0, problems = [] } = last;
  const words = [
    count > 0 && `${verb === "drop" ? "Dropped" : "Redrove"} ${plural(count, "dead letter")}.`,
    count + left + refused === 0 && "Those dead letters had already gone.",
    left > 0 && `For ${formatCount(left)} the node has no room now; try again later.`,
    refused > 0 && `${plural(refused, "was", "were")} refused.`,
    ...problems.flatMap(({ cause, mend }) => [sentence(cause), mend && sentence(mend)]),
  ];
  return { words: words.filter(Boolean).join(" "), whole: left + refused === 0 };
}
