import type { Client, Message } from "@ordo-bus/client";
import { useInfiniteQuery, useQueryClient } from "@tanstack/react-query";
import { useEffect, useMemo } from "react";
import { useClient } from "../session";
import { valuesBefore } from "./changes";
import { take, type Taken } from "./take";
import { useThrottled } from "./useThrottled";
import { sizeOf } from "./words";

const [pageMessages, pageBytes, mostPages] = [50, 1 << 20, 20];
// Messages that are not cached never change the row, so only asking finds them.
const [leastGapMs, mostGapMs] = [1000, 5000];

export interface Entry {
  message: Message;
  /** The value that it followed. */
  before?: Message;
}

export interface History {
  /** The latest first. Undefined until the first page has come. */
  entries?: Entry[];
  error: Error | null;
  /** Set if retention ended the list. */
  trimmedThrough?: number;
  /** The row has a message that the list lacks, and the list is holding still. */
  behind: boolean;
  loadingOlder: boolean;
  loadOlder?: () => void;
  /** Starts again from the latest message. */
  restart: () => void;
}

type Page = Taken<Message> & { trimmedThrough?: number };

async function readPage(client: Client, topic: string, before: number | undefined, signal: AbortSignal): Promise<Page> {
  const page = await take(client.history(topic, { before, signal }), pageMessages, pageBytes, sizeOf);
  if (page.next) return page;
  const query = { topic, before: 1 };
  const { trimmedThrough } = await client.request<{ trimmedThrough?: number }>("GET", "/api/bus/history", { query, signal });
  return { ...page, trimmedThrough };
}

/** A topic's messages. The list follows the topic, unless it is held or has older pages. */
export function useHistory(topic: string, latest: number | undefined, held: boolean): History {
  const [client, queries] = [useClient(), useQueryClient()];
  const queryKey = ["history", topic];
  const { data, error, hasNextPage, fetchNextPage, isFetchingNextPage, refetch } = useInfiniteQuery({
    queryKey,
    queryFn: ({ pageParam, signal }) => readPage(client, topic, pageParam, signal),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: ({ items, next }) => next && items.at(-1)?.header.sequenceNumber,
    maxPages: mostPages,
    gcTime: 0,
    structuralSharing: false,
    refetchOnWindowFocus: false,
    refetchInterval: ({ state }) => !held && state.data?.pages.length === 1 && mostGapMs,
  });

  const following = !held && !isFetchingNextPage && data?.pages.length === 1;
  const wanted = useThrottled(latest, leastGapMs);
  const newest = data?.pages[0]?.items[0]?.header;
  // A row that has gone was voided or evicted.
  const lacking = wanted === undefined ? newest?.voided === false : wanted > (newest?.sequenceNumber ?? 0);
  useEffect(() => {
    if (following && lacking) void refetch({ cancelRefetch: false });
  }, [following, lacking, wanted, refetch]);

  const entries = useMemo(() => {
    const messages = data?.pages.flatMap((page) => page.items);
    const next = data?.pages.at(-1)?.next;
    const befores = valuesBefore([...(messages ?? []), ...(next ? [next] : [])]);
    return messages?.map((message, index) => ({ message, before: befores[index] }));
  }, [data]);
  return {
    entries,
    error,
    trimmedThrough: data?.pages.at(-1)?.trimmedThrough,
    behind: data?.pageParams[0] !== undefined || (!following && lacking && wanted !== undefined && data !== undefined),
    loadingOlder: isFetchingNextPage,
    loadOlder: hasNextPage ? () => void fetchNextPage() : undefined,
    restart: () => void queries.resetQueries({ queryKey }),
  };
}
