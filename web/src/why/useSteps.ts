import type { Client, Step } from "@ordo-bus/client";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { take } from "../message/take";
import { sizeOf } from "../message/words";
import { setQuery, useRoute } from "../route";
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

/** The URL's `read` says how many steps. A longer answer is read again from its start, so nothing is left open. */
export function useSteps(question: Question | undefined, most = mostSteps): Answer {
  const client = useClient();
  const limit = Math.min(most, Math.max(stepsAtFirst, Number.parseInt(useRoute().query.get("read") ?? "") || 0));
  const subjects = question?.kind === "trace" ? 0 : 1; // the message asked about comes first, and does not count
  const { data, error, isLoading, isFetching, refetch } = useQuery({
    queryKey: ["steps", question, limit],
    queryFn: ({ signal }) => question && take(ask(client, question, signal), limit + subjects, mostBytes, (step) => sizeOf(step.message)),
    enabled: question !== undefined,
    placeholderData: keepPreviousData,
    gcTime: 0,
    structuralSharing: false,
    refetchOnWindowFocus: false,
  });
  const mayGrow = data?.next !== undefined && (isFetching || (data.items.length === limit + subjects && limit < most));
  return {
    steps: data?.items ?? none,
    error,
    pending: isLoading,
    fetching: isFetching,
    partial: data?.next !== undefined,
    readMore: mayGrow ? () => setQuery({ read: Math.min(limit * growth, most) }, { replace: true }) : undefined,
    refresh: () => void (question && refetch()),
  };
}
