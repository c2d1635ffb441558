import type { Client, Step } from "@ordo-bus/client";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { take } from "../message/take";
import { sizeOf } from "../message/words";
import { useClient } from "../session";

export type Question = { kind: "why" | "effects"; sequence: number; causesOnly: boolean } | { kind: "trace"; id: string };

/** As much of an answer as has been asked for. */
export interface Answer {
  steps: readonly Step[];
  error: Error | null;
  pending: boolean;
  fetching: boolean;
  /** The server has more. */
  partial: boolean;
  /** Undefined once the page holds as much as it will. */
  readMore?: () => void;
  refresh: () => void;
}

// One step more than is kept tells whether any remain, and the server's first page has 500.
const [stepsAtFirst, growth, mostSteps, mostBytes] = [400, 5, 10_000, 64 << 20];
const none: readonly Step[] = [];

function ask(client: Client, question: Question, signal: AbortSignal): AsyncIterable<Step> {
  if (question.kind === "trace") return client.trace(question.id, { signal });
  return client[question.kind](question.sequence, { causesOnly: question.causesOnly, signal });
}

/** A longer answer is read again from its start, which is never more than a quarter more work, and leaves nothing open. */
export function useSteps(question: Question | undefined, most = mostSteps): Answer {
  const client = useClient();
  const [limit, setLimit] = useState(Math.min(stepsAtFirst, most));
  const { data, error, isLoading, isFetching, refetch } = useQuery({
    queryKey: ["steps", question, limit],
    queryFn: ({ signal }) => question && take(ask(client, question, signal), limit, mostBytes, (step) => sizeOf(step.message)),
    enabled: question !== undefined,
    placeholderData: keepPreviousData,
    gcTime: 0,
    structuralSharing: false,
    refetchOnWindowFocus: false,
  });
  const mayGrow = data?.next !== undefined && (isFetching || (data.items.length === limit && limit < most));
  return {
    steps: data?.items ?? none,
    error,
    pending: isLoading,
    fetching: isFetching,
    partial: data?.next !== undefined,
    readMore: mayGrow ? () => setLimit(Math.min(limit * growth, most)) : undefined,
    refresh: () => void (question && refetch()),
  };
}
