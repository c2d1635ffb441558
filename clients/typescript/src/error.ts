/** A problem as the server writes it. */
export interface Problem {
  code: string;
  at?: string;
  cause: string;
  mend?: string;
}

/** Every failure of the client's or the server's. Tell them apart by `code`, of which more may come. */
export class OrdoError extends Error {
  override readonly name = "OrdoError";
  readonly code: string;
  /** Where the fault is. */
  readonly at?: string;
  /** What is wrong. */
  readonly reason: string;
  /** What to do about it. */
  readonly mend?: string;
  /** The HTTP status, if a server's answer is the error. */
  readonly status?: number;

  constructor({ code, at, cause, mend }: Problem, status?: number) {
    super(`${at ? `${at}: ` : ""}${cause}${mend ? `; ${mend}` : ""}`);
    this.code = code;
    this.at = at;
    this.reason = cause;
    this.mend = mend;
    this.status = status;
  }
}

export function usage(at: string, cause: string, mend: string): OrdoError {
  return new OrdoError({ code: "usage", at, cause, mend });
}

export function hasCode(error: unknown, ...codes: string[]): error is OrdoError {
  return error instanceof OrdoError && codes.includes(error.code);
}

/** Refuses an option that is not known, since a misspelt `ifSequence` would otherwise drop a condition unseen. */
export function checkOptions(options: object, known: ReadonlySet<string>): void {
  for (const name of Object.keys(options)) {
    if (!known.has(name)) throw usage(name, "there is no such option", `use one of ${[...known].join(", ")}`);
  }
}
