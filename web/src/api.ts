import {
  keepPreviousData,
  useMutation,
  type UseMutationResult,
  useQuery,
  useQueryClient,
  type UseQueryResult,
} from "@tanstack/react-query";
import { parseExactly } from "./message/jsonText";
import { useClient } from "./session";

export type Query = Record<string, string | number | boolean | string[] | undefined>;

interface GetOptions {
  /** Asks again this often while the tab is in view. */
  everyMs?: number | false;
  enabled?: boolean;
  /** Shows the last answer while that to a changed query is on its way. */
  keepPrevious?: boolean;
}

/** Reads a route. After a failure, data is still the last good answer, and it is asked again once the server is back. */
export function useGet<T>(path: string, query?: Query, { everyMs, enabled, keepPrevious }: GetOptions = {}): UseQueryResult<T> {
  const client = useClient();
  return useQuery({
    queryKey: [path, query],
    queryFn: ({ signal }) => client.request<T>("GET", path, { query, signal, timeoutMs: 0, parse: parseExactly }),
    refetchInterval: everyMs,
    enabled,
    placeholderData: keepPrevious ? keepPreviousData : undefined,
  });
}

/** Changes something on the server, and then has all that is shown read again. */
export function useAction<Input = void, Output = unknown>(act: (input: Input) => Promise<Output>): UseMutationResult<Output, Error, Input> {
  const queries = useQueryClient();
  return useMutation({ mutationFn: act, onSettled: () => void queries.invalidateQueries() });
}
