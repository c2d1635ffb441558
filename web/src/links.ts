type Value = string | number | bigint | undefined;
export type Parameters = Record<string, Value | readonly Value[]>;

/** Builds a link inside the console. Empty parameters are left out, and a list repeats its name. */
export function link(path: string, parameters: Parameters = {}): string {
  const pairs = Object.entries(parameters).flatMap(([name, values]) =>
    [values]
      .flat()
      .filter((value) => value !== undefined && value !== "")
      .map((value) => `${name}=${readably(String(value))}`),
  );
  return `#${path}${pairs.length > 0 ? "?" : ""}${pairs.join("&")}`;
}

// Topics and times stay legible, since people read the links that they share.
function readably(text: string): string {
  return new URLSearchParams({ v: text }).toString().slice(2).replaceAll("%2F", "/").replaceAll("%3A", ":");
}

export const links = {
  data: (parameters: Parameters = {}): string => link("/data", parameters),
  why: (sequenceNumber?: number, parameters: Parameters = {}): string =>
    link(sequenceNumber === undefined ? "/why" : `/why/${sequenceNumber}`, parameters),
  trace: (trace: string): string => link("/why", { trace }),
  workflows: (): string => link("/workflows"),
  workflow: (session: string, workflow: string, parameters: Parameters = {}): string =>
    link("/workflows", { session, workflow, ...parameters }),
  runs: (parameters: Parameters = {}): string => link("/runs", parameters),
  run: (id: string): string => link(`/runs/${encodeURIComponent(id)}`),
  approvals: (parameters: Parameters = {}): string => link("/approvals", parameters),
  dead: (parameters: Parameters = {}): string => link("/dead", parameters),
  health: (): string => link("/health"),
};
