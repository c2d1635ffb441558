import { useMemo, useSyncExternalStore } from "react";
import { link, type Parameters } from "./links";

// Routes live after the #, so the server has one page and sees no topic in an address.

export interface Route {
  /** The path's parts: ["runs", "ID"] for #/runs/ID. */
  parts: string[];
  query: URLSearchParams;
}

function split(hash: string): [path: string, query: URLSearchParams] {
  const [path = "", ...rest] = hash.slice(1).split("?");
  return [path, new URLSearchParams(rest.join("?"))];
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function subscribe(listener: () => void): () => void {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => {
    const [path, query] = split(hash);
    return { parts: path.split("/").filter(Boolean).map(decode), query };
  }, [hash]);
}

/** Goes to one of `links`. With replace, the Back button passes over the present page. */
export function navigate(href: string, { replace = false } = {}): void {
  history[replace ? "replaceState" : "pushState"](null, "", href);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Changes some of the present page's parameters; undefined removes one. */
export function setQuery(changes: Parameters, options: { replace?: boolean } = {}): void {
  const [path, query] = split(location.hash);
  const kept = [...query.keys()].filter((name) => /^\w+$/.test(name)).map((name) => [name, query.getAll(name)] as const);
  navigate(link(path || "/data", { ...Object.fromEntries(kept), ...changes }), options);
}
