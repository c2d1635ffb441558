import { OrdoError } from "@ordo-bus/client";
import type { UseQueryResult } from "@tanstack/react-query";

/** What most routes about sessions and runs answer with. */
export interface Wrapped<T> {
  data: T;
}

/** The error that a page should show. While the server is away the last answer stays, under the shell's banner. */
export function faultOf({ data, error }: UseQueryResult<unknown>): Error | null {
  const refused = error instanceof OrdoError && error.status !== undefined && error.status < 500;
  return data === undefined || refused ? error : null;
}

/** A node's error, without the package before its exception's name. */
export function plainly(error: string): string {
  return error.replace(/^(\w+\.)+(?=\w+: )/, "");
}
